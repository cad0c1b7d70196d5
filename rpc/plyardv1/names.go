package plyardv1

import (
	"fmt"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plyard/plyard/rpc/ids"
)

// EnumName returns the name of an enum's value without its type's prefix, which is how YARN spells
// it. One that only a later release knows is its number.
func EnumName(value protoreflect.Enum) string {
	zero := string(value.Descriptor().Values().Get(0).Name())
	return strings.TrimPrefix(fmt.Sprint(value), strings.TrimSuffix(zero, "UNSPECIFIED"))
}

// LeadershipOf returns a leadership as it is sent.
func LeadershipOf(l ids.Leadership) *Leadership { return &Leadership{Epoch: l.Epoch, Term: l.Term} }

// ID is the inverse of LeadershipOf. An absent leadership comes before all others.
func (l *Leadership) ID() ids.Leadership {
	return ids.Leadership{Epoch: l.GetEpoch(), Term: l.GetTerm()}
}
