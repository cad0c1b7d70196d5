package auth

import (
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Methods returns the table of who may call what, for every daemon. The service behind a method
// narrows it further: to an application's owner, a master's own attempt, a node's own containers.
func Methods() Policy {
	var (
		anyone   = []Role{RoleRM, RoleNM, RoleAdmin, RoleUser, RoleMaster, RoleTask}
		people   = []Role{RoleAdmin, RoleUser}
		admins   = []Role{RoleAdmin}
		replicas = []Role{RoleRM}
		nodes    = []Role{RoleNM}
		masters  = []Role{RoleMaster}
	)
	return Policy{
		grpc_health_v1.Health_Check_FullMethodName:                                   anyone,
		grpc_health_v1.Health_List_FullMethodName:                                    anyone,
		grpc_health_v1.Health_Watch_FullMethodName:                                   anyone,
		grpc_reflection_v1.ServerReflection_ServerReflectionInfo_FullMethodName:      anyone,
		grpc_reflection_v1alpha.ServerReflection_ServerReflectionInfo_FullMethodName: anyone,

		pb.ClusterService_FindLeader_FullMethodName:       append([]Role{RoleJoiner}, anyone...),
		pb.ClusterService_GetReplicaStatus_FullMethodName: {RoleAdmin, RoleUser, RoleRM},

		pb.ClientService_SubmitApplication_FullMethodName:      people,
		pb.ClientService_MintApplicationId_FullMethodName:      people,
		pb.ClientService_GetApplication_FullMethodName:         people,
		pb.ClientService_ListApplications_FullMethodName:       people,
		pb.ClientService_SearchApplications_FullMethodName:     people,
		pb.ClientService_WatchApplication_FullMethodName:       people,
		pb.ClientService_KillApplication_FullMethodName:        people,
		pb.ClientService_MoveApplication_FullMethodName:        people,
		pb.ClientService_SetApplicationPriority_FullMethodName: people,
		pb.ClientService_ExplainApplication_FullMethodName:     people,
		pb.ClientService_GetHistory_FullMethodName:             people,
		pb.ClientService_GetMasterToken_FullMethodName:         people,
		pb.ClientService_GetContainer_FullMethodName:           {RoleAdmin, RoleUser, RoleNM},
		pb.ClientService_ListContainers_FullMethodName:         people,
		pb.ClientService_SignalContainer_FullMethodName:        people,
		pb.ClientService_ResizeContainer_FullMethodName:        {RoleAdmin, RoleUser, RoleMaster},
		pb.ClientService_GetNode_FullMethodName:                {RoleAdmin, RoleUser, RoleMaster},
		pb.ClientService_ListNodes_FullMethodName:              people,
		pb.ClientService_SearchNodes_FullMethodName:            people,
		pb.ClientService_GetClusterUse_FullMethodName:          people,
		pb.ClientService_ListAwaitedNodes_FullMethodName:       people,
		pb.ClientService_ListLabels_FullMethodName:             people,
		pb.ClientService_ListQueues_FullMethodName:             people,
		pb.ClientService_GetQueueConfig_FullMethodName:         people,

		pb.FileService_UploadFile_FullMethodName:   {RoleAdmin, RoleUser, RoleNM},
		pb.FileService_DownloadFile_FullMethodName: nodes,
		pb.FileService_FindOutputs_FullMethodName:  nodes,
		pb.FileService_ReadLog_FullMethodName:      people,
		pb.FileService_ReadOutputs_FullMethodName:  {RoleAdmin, RoleUser, RoleMaster},

		pb.AdminService_CheckCluster_FullMethodName:       admins,
		pb.AdminService_TransferLeadership_FullMethodName: admins,
		pb.AdminService_RemoveReplica_FullMethodName:      admins,
		pb.AdminService_CreateJoinToken_FullMethodName:    admins,
		pb.AdminService_ListClusterEvents_FullMethodName:  admins,
		pb.AdminService_SaveBackup_FullMethodName:         admins,
		pb.AdminService_DrainNode_FullMethodName:          admins,
		pb.AdminService_UndrainNode_FullMethodName:        admins,
		pb.AdminService_RemoveNode_FullMethodName:         admins,
		pb.AdminService_ChangeAttributes_FullMethodName:   admins,
		pb.AdminService_ChangeLabels_FullMethodName:       admins,
		pb.AdminService_ApplyQueues_FullMethodName:        admins,

		pb.IdentityService_Enroll_FullMethodName:           {RoleJoiner},
		pb.IdentityService_RenewCertificate_FullMethodName: {RoleNM, RoleAdmin, RoleUser},
		pb.IdentityService_AddUser_FullMethodName:          {RoleAdmin, RoleRM},
		pb.IdentityService_ListIdentities_FullMethodName:   admins,
		pb.IdentityService_RevokeIdentity_FullMethodName:   admins,

		pb.PeerService_JoinCluster_FullMethodName:      replicas,
		pb.PeerService_AuditState_FullMethodName:       replicas,
		pb.PeerFileService_HoldFile_FullMethodName:     replicas,
		pb.PeerFileService_HoldAllFiles_FullMethodName: replicas,
		pb.PeerFileService_CopyFile_FullMethodName:     replicas,

		pb.ProfileService_Profile_FullMethodName:         admins,
		pb.NodeProfileService_ProfileNode_FullMethodName: replicas,

		pb.HadoopService_GetHadoopToken_FullMethodName:   people,
		pb.HadoopService_GetHadoopNodeKey_FullMethodName: nodes,

		pb.MasterService_Register_FullMethodName:    masters,
		pb.MasterService_WatchEvents_FullMethodName: masters,
		pb.MasterService_Commit_FullMethodName:      masters,
		pb.MasterService_Converse_FullMethodName:    masters,
		pb.MasterService_Heartbeat_FullMethodName:   masters,
		pb.MasterService_Finish_FullMethodName:      masters,

		pb.NodeService_Connect_FullMethodName:        nodes,
		pb.NodeService_GetLiveAttempt_FullMethodName: nodes,

		pb.ContainerService_StartContainer_FullMethodName: masters,
		pb.ContainerService_StopContainer_FullMethodName:  masters,
		pb.ContainerService_DeliverSignal_FullMethodName:  {RoleRM, RoleMaster},
		pb.ContainerService_TailLog_FullMethodName:        replicas,
		pb.ContainerService_FindMaster_FullMethodName:     {RoleTask},
		pb.ContainerService_FindReplicas_FullMethodName:   masters,

		pb.ShuffleService_WriteOutput_FullMethodName:   {RoleTask},
		pb.ShuffleService_ReadPartition_FullMethodName: {RoleTask},
	}
}
