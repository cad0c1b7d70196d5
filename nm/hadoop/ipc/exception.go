package ipc

import (
	"errors"
	"fmt"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// A Class names a Java exception, by which a client decides what to do next.
type Class string

// The classes that steer a client.
const (
	Standby       Class = "org.apache.hadoop.ipc.StandbyException"                                    // Try the next replica.
	NodeNotReady  Class = "org.apache.hadoop.yarn.exceptions.NMNotYetReadyException"                  // Try this node again.
	NotRegistered Class = "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException" // Register, and ask again.
	NoAttempt     Class = "org.apache.hadoop.yarn.exceptions.ApplicationAttemptNotFoundException"     // A master exits.
	NoApp         Class = "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"
	NoContainer   Class = "org.apache.hadoop.yarn.exceptions.ContainerNotFoundException"
	NoService     Class = "org.apache.hadoop.yarn.exceptions.InvalidAuxServiceException"
	BadRequest    Class = "org.apache.hadoop.yarn.exceptions.InvalidResourceRequestException"
	BadRelease    Class = "org.apache.hadoop.yarn.exceptions.InvalidContainerReleaseException"
	BadToken      Class = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	Denied        Class = "org.apache.hadoop.security.AccessControlException"
	Malformed     Class = "org.apache.hadoop.ipc.RpcServerException"
	Refused       Class = "org.apache.hadoop.yarn.exceptions.YarnException"
)

// An Exception is an error as a Java client gets it.
type Exception struct {
	Class   Class
	Message string
}

func (e *Exception) Error() string { return e.Message }

// Errorf returns an exception of the class.
func (c Class) Errorf(format string, args ...any) error {
	return &Exception{c, fmt.Sprintf(format, args...)}
}

// For gives the class to an error that has a gRPC code, and leaves any other as it is.
func (c Class) For(code codes.Code, err error) error {
	if status.Code(err) == code {
		return &Exception{c, status.Convert(err).Message()}
	}
	return err
}

// ExceptionOf returns the exception that stands for any error.
func ExceptionOf(err error) *Exception {
	e := &Exception{Refused, status.Convert(err).Message()}
	switch code := status.Code(err); {
	case errors.As(err, &e):
	case errors.Is(err, errMalformed):
		e.Class = Malformed
	case code == codes.Unavailable, code == codes.DeadlineExceeded, code == codes.Canceled:
		e.Class = Standby
	case code == codes.Unauthenticated:
		e.Class = BadToken
	case code == codes.PermissionDenied:
		e.Class = Denied
	}
	return &Exception{e.Class, strings.ToValidUTF8(e.Message, "\uFFFD")}
}
