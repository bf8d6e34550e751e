package admin_test

import (
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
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
	build func(r *replica, name string) request
}

// endpointSecret signs every check-back and webhook of the walk. No scheduler makes those calls.
const endpointSecret = "the-secret-of-an-endpoint"

func check() *rmqpb.Check {
	return &rmqpb.Check{Url: new("http://127.0.0.1/check"), Secret: endpointSecret, After: new(int64(3_600_000))}
}

func (r *replica) signedQueue(name string) string {
	return r.declare(&rmqpb.Queue{Name: name, Check: check()})
}

func (r *replica) signedTopic(name string) string {
	topic := &rmqpb.Topic{Name: name, Type: "fanout", Check: check()}
	return must(r.t, r.rmq.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: root, Topic: topic}).Name
}

func (r *replica) signedProducer(name string) string {
	return must(r.t, r.rmq.DeclareProducer, &rmqpb.DeclareProducerRequest{Token: root, Producer: &rmqpb.Producer{Name: name, Check: check()}}).Name
}

func (r *replica) dead(name string) string { return r.seed(r.queue(name), spec.Dead, "no", 1)[0] }

// slowJob starts a job that is still running when the test ends.
func (r *replica) slowJob(name string) string {
	r.seed(r.queue(name), spec.Dead, "no", 3)
	return must(r.t, r.StartJob, &adminpb.BulkRequest{Token: root, Action: "discard", Filter: &adminpb.Filter{Queue: name}, Rate: spec.MinRate}).Id
}

// listOf builds a list's request once there is something to list.
func listOf[Request any, Pointer interface {
	*Request
	request
}](create func(*replica, string) string) func(*replica, string) request {
	return func(r *replica, name string) request {
		create(r, name)
		return Pointer(new(Request))
	}
}

func byName(create func(*replica, string) string) func(*replica, string) request {
	return func(r *replica, name string) request { return &rmqpb.NameRequest{Name: create(r, name)} }
}

func byID(store func(*replica, string) string) func(*replica, string) request {
	return func(r *replica, name string) request {
		return &rmqpb.MessageRequest{MessageId: store(r, r.queue(name))}
	}
}

func of(permissions ...spec.Permission) []spec.Permission { return permissions }

func messageRules() map[string]rule {
	produce, consume, write := of(spec.Produce), of(spec.Consume), of(spec.WriteQueues)
	send := func(r *replica, name string) request { return sendTo(r.queue(name)) }
	return map[string]rule{
		"CreatePreMessage":      {anyOf: produce, build: send},
		"SaveAndSendMessage":    {anyOf: produce, build: send},
		"DirectSendMessage":     {anyOf: produce, build: send, outcome: spec.Invalid}, // there is no broker
		"ConfirmAndSendMessage": {anyOf: produce, build: byID((*replica).prepare)},
		"CancelMessage":         {anyOf: produce, build: byID((*replica).prepare)},
		"DeleteMessageById":     {anyOf: consume, build: byID((*replica).send)},
		"FailMessage": {anyOf: consume, build: func(r *replica, name string) request {
			return &rmqpb.FailRequest{MessageId: r.send(r.queue(name))}
		}},
		"ExtendMessage": {anyOf: consume, build: func(r *replica, name string) request {
			r.send(r.queue(name))
			return &rmqpb.ExtendRequest{MessageId: r.pull(name)}
		}},
		"HandOverMessage": {anyOf: consume, build: func(r *replica, name string) request {
			m := &rmqpb.SendRequest{MessageId: name, ConsumerQueue: r.queue(name), MessageBody: []byte("x")}
			return &rmqpb.HandOverRequest{Message: m, BrokerQueue: name}
		}},
		"GetDiscardCount": {anyOf: consume, reach: unrelated, build: func(*replica, string) request { return &rmqpb.DiscardCountRequest{} }},
		"Batch": {anyOf: produce, build: func(r *replica, name string) request {
			// An item's own token is the admin's, and must not count.
			return &rmqpb.BatchRequest{Items: []*rmqpb.BatchItem{{SaveAndSendMessage: sendTo(r.queue(name))}}}
		}},
		"ReceiveMessages": {anyOf: consume, build: func(r *replica, name string) request {
			return &rmqpb.ReceiveRequest{ConsumerQueue: r.queue(name)}
		}},
		"GetMessageStates": {anyOf: of(spec.Read, spec.Produce, spec.Consume), build: func(r *replica, name string) request {
			return &rmqpb.StatesRequest{MessageIds: []string{r.send(r.queue(name))}}
		}},
		"DeclareQueue": {anyOf: write, audit: "queue.declare", build: func(_ *replica, name string) request {
			target := &rmqpb.Target{Kind: "webhook", Url: new("http://127.0.0.1/hook"), Secret: endpointSecret}
			return &rmqpb.DeclareQueueRequest{Queue: &rmqpb.Queue{Name: name, Check: check(), Target: target}}
		}},
		"DeclareTopic": {anyOf: write, audit: "topic.declare", build: func(_ *replica, name string) request {
			return &rmqpb.DeclareTopicRequest{Topic: &rmqpb.Topic{Name: name, Type: "fanout", Check: check()}}
		}},
		"DeclareProducer": {anyOf: of(spec.Produce, spec.WriteQueues), audit: "producer.declare", build: func(_ *replica, name string) request {
			return &rmqpb.DeclareProducerRequest{Producer: &rmqpb.Producer{Name: name, Check: check()}}
		}},
		"BindQueue": {anyOf: write, audit: "topic.bind", build: func(r *replica, name string) request {
			return &rmqpb.BindRequest{Topic: r.signedTopic(name), Binding: &rmqpb.Binding{Queue: r.queue(name)}}
		}},
		"UnbindQueue": {anyOf: write, audit: "topic.unbind", build: func(r *replica, name string) request {
			must(r.t, r.rmq.BindQueue, &rmqpb.BindRequest{Token: root, Topic: r.signedTopic(name), Binding: &rmqpb.Binding{Queue: r.queue(name)}})
			return &rmqpb.UnbindRequest{Topic: name, Queue: name}
		}},
		"ListBindings": {anyOf: of(spec.Read, spec.WriteQueues), build: byName((*replica).queue)},
		"CompareSecret": {anyOf: write, build: func(r *replica, name string) request {
			return &rmqpb.CompareSecretRequest{Kind: "queue", Name: r.signedQueue(name), Setting: spec.CheckSecret, Secret: endpointSecret}
		}},
		"GetQueue": {anyOf: of(spec.Read, spec.Produce, spec.Consume, spec.WriteQueues), build: byName((*replica).signedQueue)},
		"ImportMessages": {allOf: of(spec.Produce, spec.WriteQueues), audit: "message.import", build: func(r *replica, name string) request {
			m := &importpb.ImportedMessage{MessageId: name, ConsumerQueue: r.queue(name), MessageBody: []byte("{}"), State: "ready"}
			return &importpb.ImportRequest{Messages: []*importpb.ImportedMessage{m}}
		}},
	}
}

func scheduleRules() map[string]rule {
	scheduler := func(fixed request) rule {
		return rule{anyOf: of(spec.Schedule), reach: unlimited, build: func(*replica, string) request { return fixed }}
	}
	return map[string]rule{
		"ClaimChecks":  scheduler(&schedulepb.ClaimChecksRequest{Limit: 1, LaneLimit: 1}),
		"ReportChecks": scheduler(&schedulepb.ReportChecksRequest{}),
		"ResendSilent": scheduler(sweep()),
		"MarkDead":     scheduler(sweep()),
		"Purge":        scheduler(sweep()),
	}
}

func operatorRules() map[string]rule {
	read, operate, write := of(spec.Read), of(spec.Operate), of(spec.WriteQueues)
	jobs, settings := of(spec.Read, spec.Operate), of(spec.Read, spec.WriteQueues)
	bulk := func(r *replica, name string) request {
		r.dead(name)
		return &adminpb.BulkRequest{Action: "discard", Filter: &adminpb.Filter{Queue: name}}
	}
	job := func(r *replica, name string) request { return &adminpb.JobRequest{JobId: r.slowJob(name)} }
	return map[string]rule{
		"GetOverview":       {anyOf: read, reach: listed, build: listOf[adminpb.OverviewRequest]((*replica).dead)},
		"SearchMessages":    {anyOf: read, reach: listed, build: listOf[adminpb.SearchRequest]((*replica).dead)},
		"ExportMessages":    {anyOf: read, reach: listed, audit: "message.export", build: listOf[adminpb.SearchRequest]((*replica).dead)},
		"GroupDeadMessages": {anyOf: read, reach: listed, build: listOf[adminpb.FilterRequest]((*replica).dead)},
		"GetMessage":        {anyOf: read, build: byID((*replica).send)},
		"ActOnMessage": {anyOf: operate, audit: "message.discard", build: func(r *replica, name string) request {
			return &adminpb.ActionRequest{MessageId: r.dead(name), Action: "discard"}
		}},
		"CountJob":   {anyOf: operate, build: bulk},
		"StartJob":   {anyOf: operate, audit: "job.start", build: bulk},
		"ListJobs":   {anyOf: jobs, reach: listed, build: listOf[adminpb.PageRequest]((*replica).slowJob)},
		"GetJob":     {anyOf: jobs, build: job},
		"StopJob":    {anyOf: operate, audit: "job.stop", build: job},
		"ListQueues": {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest]((*replica).signedQueue)},
		"PauseQueue": {anyOf: of(spec.Operate, spec.WriteQueues), audit: "queue.pause", build: func(r *replica, name string) request {
			return &adminpb.PauseRequest{Name: r.signedQueue(name), Paused: true}
		}},
		"DeleteQueue":    {anyOf: write, audit: "queue.delete", build: byName((*replica).queue)},
		"ListTopics":     {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest]((*replica).signedTopic)},
		"GetTopic":       {anyOf: settings, build: byName((*replica).signedTopic)},
		"DeleteTopic":    {anyOf: write, audit: "topic.delete", build: byName((*replica).signedTopic)},
		"ListProducers":  {anyOf: settings, reach: listed, build: listOf[adminpb.PageRequest]((*replica).signedProducer)},
		"GetProducer":    {anyOf: of(spec.Read, spec.WriteQueues, spec.Produce), build: byName((*replica).signedProducer)},
		"DeleteProducer": {anyOf: write, audit: "producer.delete", build: byName((*replica).signedProducer)},
	}
}

func accountRules() map[string]rule {
	administrator := func(audit string, build func(*replica, string) request) rule {
		return rule{anyOf: of(spec.Administer), reach: unrelated, audit: audit, build: build}
	}
	// The least that can be granted, and that each administrator of the walk holds.
	slight := func(r *replica) []string { return []string{r.role([]string{"mine.x"}, spec.Administer)} }
	user := func(r *replica, name string) string { return r.user(name, slight(r)...) }
	token := func(r *replica, name string) string {
		r.token(name, slight(r)...)
		return name
	}
	caller := func(*replica, string) request { return &adminpb.CallerRequest{} }
	return map[string]rule{
		"Login":  {reach: unrelated, audit: "token.login", build: func(*replica, string) request { return &adminpb.LoginRequest{} }},
		"Logout": {reach: unrelated, build: caller},
		"WhoAmI": {reach: unrelated, build: caller},
		"ChangePassword": {reach: unrelated, outcome: spec.Forbidden, build: func(*replica, string) request { // a token has none
			return &adminpb.ChangePasswordRequest{CurrentPassword: password, Password: password}
		}},
		"ListUsers": administrator("", listOf[adminpb.PageRequest](user)),
		"GetUser":   administrator("", byName(user)),
		"CreateUser": administrator("user.create", func(r *replica, name string) request {
			return &adminpb.UserRequest{Name: name, Password: new(password), Roles: slight(r)}
		}),
		"UpdateUser": administrator("user.update", func(r *replica, name string) request {
			return &adminpb.UserRequest{Name: user(r, name), Disabled: new(true)}
		}),
		"DeleteUser": administrator("user.delete", byName(user)),
		"ListRoles":  administrator("", caller),
		"DeclareRole": administrator("role.declare", func(_ *replica, name string) request {
			return &adminpb.RoleRequest{Role: &adminpb.Role{Name: name, Permissions: []string{"administer"}, Patterns: []string{"mine.x"}}}
		}),
		"DeleteRole": administrator("role.delete", byName(func(r *replica, _ string) string { return slight(r)[0] })),
		"ListTokens": administrator("", listOf[adminpb.PageRequest](token)),
		"CreateToken": administrator("token.create", func(r *replica, name string) request {
			return &adminpb.ApiTokenRequest{Name: name, Roles: slight(r), Secret: new(chosenSecret + name)}
		}),
		"UpdateToken": administrator("token.update", func(r *replica, name string) request {
			return &adminpb.ApiTokenRequest{Name: token(r, name), Secret: new(chosenSecret + name)}
		}),
		"DeleteToken": administrator("token.delete", byName(token)),
		"ListAudit": {anyOf: of(spec.Administer), reach: unlimited, build: func(*replica, string) request {
			return &adminpb.AuditRequest{Limit: spec.MaxItems}
		}},
	}
}

const chosenSecret = "a-chosen-secret-"
