package sim

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// This file stands for the handlers of package service. They decide nothing: they put the functions
// of package steps, reads and proposals in the same order.

// none is the answer of a call that has only an outcome.
type none struct{}

func (r reply[R]) unlessFailed(then func()) func(error) {
	return func(err error) {
		if err != nil {
			r.fail(err)
		} else {
			then()
		}
	}
}

// find asks a question of the state, and asks again after a read if the answer is a refusal.
func (l *leader) find(question func() error, then func(error)) {
	if question() == nil {
		then(nil)
		return
	}
	l.confirm(func(err error) {
		if err == nil {
			err = question()
		}
		then(err)
	})
}

// change commits a command on behalf of a caller.
func (l *leader) change(caller string, cmd *statev1.Command, then func(error)) {
	l.propose(&statev1.Command{Caller: caller, RequestId: cmd.GetRequestId(), Operation: cmd.GetOperation()}, then)
}

func (l *leader) submit(user ids.User, request ids.Request, given *pb.Submission, answer reply[ids.App]) {
	var earlier *fsm.App
	var admitted *statev1.Submit
	admit := func() (err error) {
		earlier, admitted, err = steps.Admit(l.state(), admission.Person{User: user}, request, given)
		return err
	}
	l.find(admit, answer.unlessFailed(func() {
		if earlier != nil {
			answer(earlier.ID, nil)
			return
		}
		submit := &statev1.Command{RequestId: string(request), Operation: &statev1.Command_Submit{Submit: admitted}}
		l.change(string(user), submit, answer.unlessFailed(func() {
			if app := l.state().Submitted(user, request); app != nil {
				answer(app.ID, nil)
			} else {
				answer.fail(status.Error(codes.NotFound, "the application was accepted, and has since ended and been pruned"))
			}
		}))
	}))
}

func (l *leader) register(attempt ids.Attempt, answer reply[*pb.RegisterResponse]) {
	send := func() {
		app, err := l.state().LiveAttempt(attempt)
		if err != nil {
			answer.fail(err)
			return
		}
		whole := &pb.RegisterResponse{}
		for part := range steps.Registration(l.state(), app) {
			proto.Merge(whole, part)
		}
		answer(whole, nil)
	}
	l.confirm(answer.unlessFailed(func() {
		var register *statev1.Command
		if app, err := l.state().LiveAttempt(attempt); err == nil {
			l.heard.HearMaster(attempt, nil)
			register = steps.RegisterMaster(app, &pb.RegisterRequest{})
		}
		if register == nil {
			send()
			return
		}
		l.change(callerOf(attempt), register, answer.unlessFailed(send))
	}))
}

const masterPrefix = "attempt/"

func callerOf(attempt ids.Attempt) string { return masterPrefix + string(attempt) }

func (l *leader) commitMaster(attempt ids.Attempt, request *pb.CommitRequest, answer reply[none]) {
	var commit *statev1.Command
	admit := func() error {
		app, err := l.state().LiveAttempt(attempt)
		if err == nil {
			commit, err = steps.Commit(l.state(), app, request)
		}
		return err
	}
	l.find(admit, answer.unlessFailed(func() {
		if commit == nil {
			answer(none{}, nil)
			return
		}
		l.change(callerOf(attempt), commit, answer.fail)
	}))
}

func (l *leader) hearMaster(attempt ids.Attempt, answer reply[none]) {
	var app *fsm.App
	look := func() (err error) {
		app, err = l.state().LiveAttempt(attempt)
		return err
	}
	l.find(look, func(err error) {
		if err == nil {
			err = steps.CheckHeartbeat(app)
		}
		if err == nil {
			l.heard.HearMaster(attempt, nil)
		}
		answer(none{}, err)
	})
}

// An eventWatch is a leader's side of a master's stream of events.
type eventWatch struct {
	end  *end
	app  ids.App
	wake func()
}

func (l *leader) watchEvents(attempt ids.Attempt, after uint64, e *end, deliver func([]*pb.Event)) {
	push := func() {
		app, err := l.state().LiveAttempt(attempt)
		if err != nil {
			e.close(steps.Coded(err))
			return
		}
		for page := range steps.Events(l.state(), app, after) {
			after = page[len(page)-1].GetSequence()
			e.send(func() { deliver(page) })
		}
	}
	look := func() error {
		_, err := l.state().LiveAttempt(attempt)
		return err
	}
	l.find(look, func(err error) {
		if err != nil {
			e.close(steps.Coded(err))
			return
		}
		l.watches = append(l.watches, &eventWatch{e, attempt.App(), l.w.waker(l.process, push)})
		push()
	})
}
