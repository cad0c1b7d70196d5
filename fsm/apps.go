package fsm

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// submit accepts an application together with its first attempt. The caller finds it afterwards by
// its request id.
func (s *State) submit(user ids.User, request ids.Request, op *statev1.Submit) error {
	submission := op.GetSubmission()
	if earlier := s.Submitted(user, request); earlier != nil {
		return earlier.Repeats(submission)
	}
	leaf, err := s.Admit(op.GetAdmission(), user)
	if err != nil {
		return err
	}
	if err := checkAmounts("the master's size", submission.GetMasterResources()); err != nil {
		return err
	}
	if err := limits.Check("live applications", s.liveApps.len()+1, limits.LiveApps); err != nil {
		return exhausted(err)
	}
	if err := s.CheckStaged(user, submission); err != nil {
		return err
	}

	id, err := s.takeAppID(user, ids.App(submission.GetId()))
	if err != nil {
		return err
	}
	s.makeQueue(leaf.Path)
	app := App{
		ID:         id,
		User:       user,
		Submission: submission,
		State:      pb.ApplicationState_APPLICATION_STATE_ACCEPTED,
		Submitted:  s.now,
		request:    request,
		queue:      leaf.Path,
		priority:   op.GetPriority(),
		lifetime:   op.GetLifetime().AsDuration(),
	}
	app.NodeLabel, app.MasterLabel = leaf.LabelsFor(submission)
	first := Attempt{ID: app.ID.Attempt(1), State: pb.AttemptState_ATTEMPT_STATE_SCHEDULED, Started: s.now}
	if submission.GetUnmanaged() != nil {
		first.State = pb.AttemptState_ATTEMPT_STATE_LAUNCHED
	} else {
		app.masterSize = s.Round(leaf, resources.FromProto(submission.GetMasterResources()))
	}
	app.Attempts = []Attempt{first}
	s.note(&app, HistoryAccepted, "", fmt.Sprintf("accepted from %s into queue %s%s", user, app.Queue(), app.terms()))
	s.putApp(app)
	return nil
}

// terms says where admission gave an application something else than it asked for.
func (a *App) terms() (terms string) {
	if a.priority != a.Submission.GetPriority() {
		terms += fmt.Sprintf(", with the priority %d", a.priority)
	}
	if a.lifetime != a.Submission.GetTimeout().AsDuration() {
		terms += fmt.Sprintf(", with the queue's time limit of %s", a.lifetime)
	}
	return terms
}

// Repeats judges a submission that has this application's request id. It is a harmless repeat,
// unless it asks for something else.
func (a *App) Repeats(submission *pb.Submission) error {
	if !proto.Equal(a.Submission, submission) {
		return refuse(Exists, "request id %q belongs to %s, which was submitted with other settings or files: choose a new id", a.request, a.ID)
	}
	return nil
}

func (s *State) kill(op *statev1.Kill) error {
	app, err := s.FindApp(ids.App(op.GetApp()))
	if err == nil && !app.State.Ended() {
		s.killApp(*app, op.GetDiagnostics())
		if s.caller != Caller(app.User) { // Users could otherwise crowd everything else out.
			s.record(HistoryKilled.inCluster(), string(app.ID), fmt.Sprintf("%s of %s was %s", app.ID, app.User, op.GetDiagnostics()))
		}
	}
	return err
}

func (s *State) killApp(app App, diagnostics string) {
	s.closeAttempt(&app, pb.AttemptState_ATTEMPT_STATE_KILLED, diagnostics)
	s.endApp(app, pb.ApplicationState_APPLICATION_STATE_KILLED, pb.FinalStatus_FINAL_STATUS_KILLED, diagnostics)
}

// endApp ends an application whose last attempt is closed. Its containers are asked to stop, and
// hold their room until their nodes confirm.
func (s *State) endApp(app App, state pb.ApplicationState, status pb.FinalStatus, diagnostics string) {
	app.State, app.FinalStatus, app.Finished = state, status, s.now
	app.Diagnostics = limits.Diagnostics(diagnostics)
	app.BackoffUntil, app.HeldNode = 0, ""
	message := "ended with final status " + pb.EnumName(status)
	if diagnostics != "" {
		message += ": " + diagnostics
	}
	s.note(&app, HistoryKind(pb.EnumName(state)), "", message)
	s.discardWork(&app, pb.Cause_CAUSE_APPLICATION_ENDED)
	s.putApp(app)
}

// discardWork stops an application's containers and drops its asks, events, checkpoint and shuffled outputs.
func (s *State) discardWork(app *App, cause pb.Cause) {
	for _, c := range slices.Collect(s.LiveContainers(app.ID)) {
		s.stop(c, cause)
	}
	s.dropReservations(func(r *Reservation) bool { return r.App == app.ID })
	for _, ask := range slices.Collect(s.Asks(app.ID)) {
		s.deleteAsk(app.ID, ask.ID)
	}
	for _, key := range slices.Collect(keys(s.Checkpoint(app.ID))) {
		s.deleteCheckpoint(app.ID, key)
	}
	s.acknowledge(app, app.LastEvent)
	app.ShuffleNodes = nil
}

// prune forgets a settled application.
func (s *State) prune(app *App) {
	for _, id := range s.endedOf(app.ID) {
		s.replaceContainer(app, id, nil)
	}
	for _, sequence := range slices.Collect(keys(under(s.history, app.ID))) {
		s.history.delete(pairOf(app.ID, sequence))
	}
	s.replaceApp(app.ID, nil)
}

// note adds a line to an application's story. The caller stores app.
func (s *State) note(app *App, kind HistoryKind, container ids.Container, message string) {
	app.lastHistory++
	s.history.set(pairOf(app.ID, app.lastHistory), &pb.HistoryEntry{
		Time:        timestamppb.New(s.now.Wall()),
		Kind:        string(kind),
		Message:     limits.Diagnostics(message),
		AttemptId:   string(app.Attempt().ID),
		ContainerId: string(container),
	})
	if app.lastHistory > limits.KeptHistory {
		s.history.delete(pairOf(app.ID, app.lastHistory-limits.KeptHistory))
	}
}
