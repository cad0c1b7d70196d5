package auth

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

func TestMethodsListsEveryMethodOfOurServicesAndOfGRPCsOwnAndNoOther(t *testing.T) {
	var want []string
	for _, pkg := range []protoreflect.FullName{"plyard.v1", "grpc.health.v1", "grpc.reflection.v1", "grpc.reflection.v1alpha"} {
		protoregistry.GlobalFiles.RangeFilesByPackage(pkg, func(file protoreflect.FileDescriptor) bool {
			for i := range file.Services().Len() {
				service := file.Services().Get(i)
				for j := range service.Methods().Len() {
					want = append(want, fmt.Sprintf("/%s/%s", service.FullName(), service.Methods().Get(j).Name()))
				}
			}
			return true
		})
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, slices.Sorted(maps.Keys(Methods()))); diff != "" {
		t.Errorf("the methods (-want +got):\n%s", diff)
	}
}

func TestEachMethodHasACallerAndPrivateServicesOnlyTheirOwn(t *testing.T) {
	only := map[string]Role{"AdminService": RoleAdmin, "PeerService": RoleRM, "PeerFileService": RoleRM, "NodeService": RoleNM, "MasterService": RoleMaster}
	for method, roles := range Methods() {
		service, _, _ := strings.Cut(strings.TrimPrefix(method, "/plyard.v1."), "/")
		if role, private := only[service]; len(roles) == 0 || private && !slices.Equal(roles, []Role{role}) {
			t.Errorf("%s is open to %v", method, roles)
		}
	}
}

func TestANodeAnswersNoPersonSinceItKnowsOfNoRevocation(t *testing.T) {
	for method, roles := range Methods() {
		onNodes := strings.Contains(method, ".ContainerService/") || strings.Contains(method, ".NodeProfileService/")
		if onNodes && (slices.Contains(roles, RoleAdmin) || slices.Contains(roles, RoleUser)) {
			t.Errorf("%s is open to %v", method, roles)
		}
	}
}
