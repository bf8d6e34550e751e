package admin_test

import (
	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/importpb"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/schedulepb"
)

// request is the argument of any call.
type request interface{ GetToken() string }

// reach says how name patterns bear on a call.
type reach int

const (
	named     reach = iota // it is refused for a name outside the patterns
	listed                 // its reply holds only names inside the patterns
	unrelated              // it is about no queue, topic or producer
	unlimited              // it is refused to anyone with a pattern
)

// rule is who may make a call. Any one of the permissions suffices, and none listed means any caller.
type rule struct {
	anyOf []spec.Permission
	// allOf takes the place of anyOf for a call that needs several.
	allOf []spec.Permission
	reach reach
	// audit is the action that a success is logged as.
	audit string
	// outcome is what a permitted caller gets, if not success.
	outcome spec.Code
	// build makes what the call needs, under an unused name, and returns a valid request without a token.
	build func(f *harness.Fixture, name string) request
}

// endpointSecret signs every check-back and webhook of the walk. No scheduler makes those calls.
const endpointSecret = "the-secret-of-an-endpoint"

const checkURL = "http://127.0.0.1/check"

func check() *rmqpb.Check {
	return &rmqpb.Check{Url: new(checkURL), Secret: endpointSecret, After: new(int64(3_600_000))}
}

func signedQueue(f *harness.Fixture, name string) string {
	return f.Declare(rmq.Queue{Name: name, Check: rmq.Check{Endpoint: rmq.Endpoint{URL: checkURL, Secret: endpointSecret}, After: hour}})
}

func signedTopic(f *harness.Fixture, name string) string {
	topic := &rmqpb.Topic{Name: name, Type: "fanout", Check: check()}
	return harness.Must(f, f.RMQ.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: root, Topic: topic}).Name
}

func signedProducer(f *harness.Fixture, name string) string {
	return harness.Must(f, f.RMQ.DeclareProducer, &rmqpb.DeclareProducerRequest{Token: root, Producer: &rmqpb.Producer{Name: name, Check: check()}}).Name
}

func stoppedOutbox(f *harness.Fixture, name string) string {
	return f.Report(harness.RelayReport(name, spec.RelayStopped, name))
}

func seedDead(f *harness.Fixture, name string) string {
	return seed(f, f.Declare(rmq.Queue{Name: name}), spec.Dead, "no", 1)[0]
}

// slowJob starts a job that is still running when the test ends.
func slowJob(f *harness.Fixture, name string) string {
	seed(f, f.Declare(rmq.Queue{Name: name}), spec.Dead, "no", 3)
	return harness.Must(f, f.Admin.StartJob, &adminpb.BulkRequest{Token: root, Action: "discard", Filter: &adminpb.Filter{Queue: name}, Rate: spec.MinRate}).Id
}

// listOf builds a list's request once there is something to list.
func listOf[Request any, Pointer interface {
	*Request
	request
}](create func(*harness.Fixture, string) string) func(*harness.Fixture, string) request {
	return func(f *harness.Fixture, name string) request {
		create(f, name)
		return Pointer(new(Request))
	}
}

func byName(create func(*harness.Fixture, string) string) func(*harness.Fixture, string) request {
	return func(f *harness.Fixture, name string) request { return &rmqpb.NameRequest{Name: create(f, name)} }
}

func byID(store func(*harness.Fixture, rmq.Message) string) func(*harness.Fixture, string) request {
	return func(f *harness.Fixture, name string) request {
		return &rmqpb.MessageRequest{MessageId: store(f, rmq.Message{Queue: f.Declare(rmq.Queue{Name: name})})}
	}
}

func of(permissions ...spec.Permission) []spec.Permission { return permissions }

func messageRules() map[string]rule {
	produce, consume, write := of(spec.Produce), of(spec.Consume), of(spec.WriteQueues)
	send := func(f *harness.Fixture, name string) request { return sendTo(f.Declare(rmq.Queue{Name: name})) }
	batch := func(f *harness.Fixture, name string) request {
		// An item's own token is the admin's, and must not count.
		return &rmqpb.BatchRequest{Items: []*rmqpb.BatchItem{{SaveAndSendMessage: sendTo(f.Declare(rmq.Queue{Name: name}))}}}
	}
	return map[string]rule{
		"CreatePreMessage":      {anyOf: produce, build: send},
		"SaveAndSendMessage":    {anyOf: produce, build: send},
		"DirectSendMessage":     {anyOf: produce, build: send, outcome: spec.Invalid}, // there is no broker
		"ConfirmAndSendMessage": {anyOf: produce, build: byID((*harness.Fixture).Prepare)},
		"CancelMessage":         {anyOf: produce, build: byID((*harness.Fixture).Prepare)},
		"DeleteMessageById":     {anyOf: consume, build: byID((*harness.Fixture).Send)},
		"FailMessage": {anyOf: consume, build: func(f *harness.Fixture, name string) request {
			return &rmqpb.FailRequest{MessageId: f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: name})})}
		}},
		"ExtendMessage": {anyOf: consume, build: func(f *harness.Fixture, name string) request {
			f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: name})})
			return &rmqpb.ExtendRequest{MessageId: f.Pull(name, 1)[0].ID}
		}},
		"HandOverMessage": {anyOf: consume, build: func(f *harness.Fixture, name string) request {
			m := &rmqpb.SendRequest{MessageId: name, ConsumerQueue: f.Declare(rmq.Queue{Name: name}), MessageBody: []byte("x")}
			return &rmqpb.HandOverRequest{Message: m, BrokerQueue: name}
		}},
		"GetDiscardCount": {anyOf: consume, reach: unrelated, build: func(*harness.Fixture, string) request { return &rmqpb.DiscardCountRequest{} }},
		"Batch":           {anyOf: produce, build: batch},
		"ForwardMessages": {anyOf: produce, build: batch},
		"ReceiveMessages": {anyOf: consume, build: func(f *harness.Fixture, name string) request {
			return &rmqpb.ReceiveRequest{ConsumerQueue: f.Declare(rmq.Queue{Name: name})}
		}},
		"ReceiveBatch": {anyOf: consume, build: func(f *harness.Fixture, name string) request {
			return &rmqpb.ReceiveBatchRequest{Items: []*rmqpb.ReceiveRequest{{ConsumerQueue: f.Declare(rmq.Queue{Name: name})}}}
		}},
		"GetMessageStates": {anyOf: of(spec.Read, spec.Produce, spec.Consume), build: func(f *harness.Fixture, name string) request {
			return &rmqpb.StatesRequest{MessageIds: []string{f.Send(rmq.Message{Queue: f.Declare(rmq.Queue{Name: name})})}}
		}},
		"DeclareQueue": {anyOf: write, audit: "queue.declare", build: func(_ *harness.Fixture, name string) request {
			target := &rmqpb.Target{Kind: "webhook", Url: new("http://127.0.0.1/hook"), Secret: endpointSecret}
			return &rmqpb.DeclareQueueRequest{Queue: &rmqpb.Queue{Name: name, Check: check(), Target: target}}
		}},
		"DeclareTopic": {anyOf: write, audit: "topic.declare", build: func(_ *harness.Fixture, name string) request {
			return &rmqpb.DeclareTopicRequest{Topic: &rmqpb.Topic{Name: name, Type: "fanout", Check: check()}}
		}},
		"DeclareProducer": {anyOf: of(spec.Produce, spec.WriteQueues), audit: "producer.declare", build: func(_ *harness.Fixture, name string) request {
			return &rmqpb.DeclareProducerRequest{Producer: &rmqpb.Producer{Name: name, Check: check()}}
		}},
		"BindQueue": {anyOf: write, audit: "topic.bind", build: func(f *harness.Fixture, name string) request {
			return &rmqpb.BindRequest{Topic: signedTopic(f, name), Binding: &rmqpb.Binding{Queue: f.Declare(rmq.Queue{Name: name})}}
		}},
		"UnbindQueue": {anyOf: write, audit: "topic.unbind", build: func(f *harness.Fixture, name string) request {
			harness.Must(f, f.RMQ.BindQueue, &rmqpb.BindRequest{Token: root, Topic: signedTopic(f, name), Binding: &rmqpb.Binding{Queue: f.Declare(rmq.Queue{Name: name})}})
			return &rmqpb.UnbindRequest{Topic: name, Queue: name}
		}},
		"ListBindings": {anyOf: of(spec.Read, spec.WriteQueues), build: byName(func(f *harness.Fixture, name string) string { return f.Declare(rmq.Queue{Name: name}) })},
		"CompareSecret": {anyOf: write, build: func(f *harness.Fixture, name string) request {
			return &rmqpb.CompareSecretRequest{Kind: "queue", Name: signedQueue(f, name), Setting: spec.CheckSecret, Secret: endpointSecret}
		}},
		"GetQueue": {anyOf: of(spec.Read, spec.Produce, spec.Consume, spec.WriteQueues), build: byName(signedQueue)},
		"ReportRelay": {anyOf: produce, reach: unrelated, build: func(_ *harness.Fixture, name string) request {
			return harness.RelayReport(name, spec.RelayWorking)
		}},
		"ImportMessages": {allOf: of(spec.Produce, spec.WriteQueues), audit: "message.import", build: func(f *harness.Fixture, name string) request {
			m := &importpb.ImportedMessage{MessageId: name, ConsumerQueue: f.Declare(rmq.Queue{Name: name}), MessageBody: []byte("{}"), State: "ready"}
			return &importpb.ImportRequest{Messages: []*importpb.ImportedMessage{m}}
		}},
	}
}

func scheduleRules() map[string]rule {
	scheduler := func(fixed request) rule {
		return rule{anyOf: of(spec.Schedule), reach: unlimited, build: func(*harness.Fixture, string) request { return fixed }}
	}
	return map[string]rule{
		"ClaimChecks":      scheduler(&schedulepb.ClaimChecksRequest{Limit: 1, PartitionLimit: 1}),
		"ReportChecks":     scheduler(&schedulepb.ReportChecksRequest{}),
		"ResendUnanswered": scheduler(sweep()),
		"MarkDead":         scheduler(sweep()),
		"Purge":            scheduler(sweep()),
	}
}

func operatorRules() map[string]rule {
	read, operate, write := of(spec.Read), of(spec.Operate), of(spec.WriteQueues)
	jobs, settings := of(spec.Read, spec.Operate), of(spec.Read, spec.WriteQueues)
	bulk := func(f *harness.Fixture, name string) request {
		seedDead(f, name)
		return &adminpb.BulkRequest{Action: "discard", Filter: &adminpb.Filter{Queue: name}}
	}
	job := func(f *harness.Fixture, name string) request { return &adminpb.JobRequest{JobId: slowJob(f, name)} }
	outbox := func(f *harness.Fixture, name string) request {
		return &adminpb.OutboxRequest{Id: stoppedOutbox(f, name)}
	}
	reconciliation := func(f *harness.Fixture, name string) request {
		return &adminpb.ReconcileRequest{Queue: name, ListOf: "ids", Entries: []string{seedDead(f, name)}}
	}
	return map[string]rule{
		"StartReconciliation": {anyOf: read, audit: "message.reconcile", build: reconciliation},
		"FindFates":           {anyOf: read, build: reconciliation},
		"ScanPeriod":          {anyOf: read, build: reconciliation},
		"FindLosses":          {anyOf: read, build: reconciliation},
		"GetOverview":         {anyOf: read, reach: listed, build: listOf[adminpb.OverviewRequest](seedDead)},
		"SearchMessages":      {anyOf: read, reach: listed, build: listOf[adminpb.SearchRequest](seedDead)},
		"ExportMessages":      {anyOf: read, reach: listed, audit: "message.export", build: listOf[adminpb.SearchRequest](seedDead)},
		"GroupDeadMessages":   {anyOf: read, reach: listed, build: listOf[adminpb.FilterRequest](seedDead)},
		"GetMessage":          {anyOf: read, build: byID((*harness.Fixture).Send)},
		"ActOnMessage": {anyOf: operate, audit: "message.discard", build: func(f *harness.Fixture, name string) request {
			return &adminpb.ActionRequest{MessageId: seedDead(f, name), Action: "discard"}
		}},
		"CountJob":     {anyOf: operate, build: bulk},
		"StartJob":     {anyOf: operate, audit: "job.start", build: bulk},
		"ListJobs":     {anyOf: jobs, reach: listed, build: listOf[adminpb.PageRequest](slowJob)},
		"GetJob":       {anyOf: jobs, build: job},
		"StopJob":      {anyOf: operate, audit: "job.stop", build: job},
		"ListOutboxes": {anyOf: read, reach: listed, build: listOf[adminpb.PageRequest](stoppedOutbox)},
		"GetOutbox":    {anyOf: read, build: outbox},
		"ForgetOutbox": {anyOf: operate, audit: "outbox.forget", build: outbox},
		"ListQueues":   {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest](signedQueue)},
		"PauseQueue": {anyOf: of(spec.Operate, spec.WriteQueues), audit: "queue.pause", build: func(f *harness.Fixture, name string) request {
			return &adminpb.PauseRequest{Name: signedQueue(f, name), Paused: true}
		}},
		"DeleteQueue":    {anyOf: write, audit: "queue.delete", build: byName(func(f *harness.Fixture, name string) string { return f.Declare(rmq.Queue{Name: name}) })},
		"ListTopics":     {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest](signedTopic)},
		"GetTopic":       {anyOf: settings, build: byName(signedTopic)},
		"DeleteTopic":    {anyOf: write, audit: "topic.delete", build: byName(signedTopic)},
		"ListProducers":  {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest](signedProducer)},
		"GetProducer":    {anyOf: of(spec.Read, spec.WriteQueues, spec.Produce), build: byName(signedProducer)},
		"DeleteProducer": {anyOf: write, audit: "producer.delete", build: byName(signedProducer)},
	}
}

func accountRules() map[string]rule {
	administrator := func(audit string, build func(*harness.Fixture, string) request) rule {
		return rule{anyOf: of(spec.Administer), reach: unrelated, audit: audit, build: build}
	}
	// The least that can be granted, and that each administrator of the walk holds.
	slight := func(f *harness.Fixture) []string { return []string{f.NewRole([]string{"mine.x"}, spec.Administer)} }
	user := func(f *harness.Fixture, name string) string { return newUser(f, name, slight(f)...) }
	token := func(f *harness.Fixture, name string) string {
		f.NewToken(name, slight(f)...)
		return name
	}
	caller := func(*harness.Fixture, string) request { return &adminpb.CallerRequest{} }
	return map[string]rule{
		"Login":  {reach: unrelated, audit: "token.login", build: func(*harness.Fixture, string) request { return &adminpb.LoginRequest{} }},
		"Logout": {reach: unrelated, build: caller},
		"WhoAmI": {reach: unrelated, build: caller},
		"ChangePassword": {reach: unrelated, outcome: spec.Forbidden, build: func(*harness.Fixture, string) request { // a token has none
			return &adminpb.ChangePasswordRequest{CurrentPassword: password, Password: password}
		}},
		"ListUsers": administrator("", listOf[adminpb.PageRequest](user)),
		"GetUser":   administrator("", byName(user)),
		"CreateUser": administrator("user.create", func(f *harness.Fixture, name string) request {
			return &adminpb.UserRequest{Name: name, Password: new(password), Roles: slight(f)}
		}),
		"UpdateUser": administrator("user.update", func(f *harness.Fixture, name string) request {
			return &adminpb.UserRequest{Name: user(f, name), Disabled: new(true)}
		}),
		"DeleteUser": administrator("user.delete", byName(user)),
		"ListRoles":  administrator("", caller),
		"DeclareRole": administrator("role.declare", func(_ *harness.Fixture, name string) request {
			return &adminpb.RoleRequest{Role: &adminpb.Role{Name: name, Permissions: []string{"administer"}, Patterns: []string{"mine.x"}}}
		}),
		"DeleteRole": administrator("role.delete", byName(func(f *harness.Fixture, _ string) string { return slight(f)[0] })),
		"ListTokens": administrator("", listOf[adminpb.PageRequest](token)),
		"CreateToken": administrator("token.create", func(f *harness.Fixture, name string) request {
			return &adminpb.ApiTokenRequest{Name: name, Roles: slight(f), Secret: new(chosenSecret + name)}
		}),
		"UpdateToken": administrator("token.update", func(f *harness.Fixture, name string) request {
			return &adminpb.ApiTokenRequest{Name: token(f, name), Secret: new(chosenSecret + name)}
		}),
		"DeleteToken": administrator("token.delete", byName(token)),
		"ListAudit": {anyOf: of(spec.Audit, spec.Administer), reach: unlimited, build: func(*harness.Fixture, string) request {
			return &adminpb.AuditRequest{Limit: spec.MaxItems}
		}},
	}
}

const chosenSecret = "a-chosen-secret-"
