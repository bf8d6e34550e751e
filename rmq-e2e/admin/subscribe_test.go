package admin_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestOnlySubscribeOrWriteQueuesLetsAQueueHearATopic(t *testing.T) {
	f := onSQLite(t)
	own, orders := f.NewRole([]string{"mine"}, spec.WriteQueues), []string{f.DeclareTopic(harness.Fanout("orders"))}
	bind := func(token, topic, queue string) *rmqpb.BindRequest {
		return &rmqpb.BindRequest{Token: token, Topic: topic, Binding: &rmqpb.Binding{Queue: f.Declare(rmq.Queue{Name: queue}), Key: spec.NewID()}}
	}
	harness.Refused(t, spec.Forbidden, f.RMQ.BindQueue, bind(f.NewToken("consumer", own, "consumer"), "orders", "mine"))
	harness.Must(t, f.RMQ.BindQueue, bind(f.NewToken("owner", own, f.NewRole(orders, spec.WriteQueues)), "orders", "mine"))

	subscriber := f.NewToken("subscriber", own, f.NewRole(orders, spec.Subscribe))
	harness.Must(t, f.RMQ.BindQueue, bind(subscriber, "orders", "mine"))
	harness.Refused(t, spec.Forbidden, f.RMQ.BindQueue, bind(subscriber, f.DeclareTopic(harness.Fanout("salaries")), "mine"))
	harness.Refused(t, spec.Forbidden, f.RMQ.BindQueue, bind(subscriber, "orders", "theirs"))
	harness.Refused(t, spec.Forbidden, f.RMQ.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: subscriber, Topic: &rmqpb.Topic{Name: "orders"}})
}

func TestASubscriberLeavesRoomForOthersHoweverManyQueuesItHas(t *testing.T) {
	f := onSQLite(t)
	hears := f.NewRole([]string{f.DeclareTopic(harness.Fanout("orders"))}, spec.Subscribe)
	mail, shop := f.NewToken("mail", hears, f.NewRole([]string{"mail.*"}, spec.WriteQueues)), f.NewToken("shop", hears, f.NewRole([]string{"shop"}, spec.WriteQueues))
	bind := func(token, queue string, key int) *rmqpb.BindRequest {
		return &rmqpb.BindRequest{Token: token, Topic: "orders", Binding: &rmqpb.Binding{Queue: f.Declare(rmq.Queue{Name: queue}), Key: strconv.Itoa(key)}}
	}
	for key := range spec.MaxSubscriberBindings {
		harness.Must(t, f.RMQ.BindQueue, bind(mail, "mail.first", key))
	}
	harness.Refused(t, spec.TooLarge, f.RMQ.BindQueue, bind(mail, "mail.second", 0))
	require.Zero(t, harness.Must(t, f.RMQ.BindQueue, bind(mail, "mail.first", 0)).Changed)
	harness.Must(t, f.RMQ.BindQueue, bind(shop, "shop", 0))
	harness.Must(t, f.RMQ.BindQueue, bind(root, "mail.second", 0))
}

func TestWriteQueuesIncludesSubscribeForAdminsAndForHandingItOut(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, f *harness.Fixture) {
		f.NewRole(nil, spec.Permissions()...) // the longest list fits its column
		lead := f.NewToken("lead", f.NewRole([]string{"orders"}, spec.WriteQueues, spec.Administer))
		hears := func(topic string) *adminpb.RoleRequest {
			return &adminpb.RoleRequest{Token: lead, Role: &adminpb.Role{Name: "hears-" + topic, Permissions: []string{"subscribe"}, Patterns: []string{topic}}}
		}
		harness.Must(t, f.Admin.CreateToken, &adminpb.ApiTokenRequest{Token: lead, Name: "mail", Roles: []string{harness.Must(t, f.Admin.DeclareRole, hears("orders")).Name}})
		harness.Refused(t, spec.Forbidden, f.Admin.DeclareRole, hears("salaries"))

		older := slices.DeleteFunc(spec.Permissions(), func(p spec.Permission) bool { return p == spec.Subscribe })
		boss := f.NewToken("boss", f.NewRole(nil, older...))
		harness.Must(t, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: boss, Name: "bootstrap"})
		harness.Refused(t, spec.Conflict, f.Admin.DeleteToken, &rmqpb.NameRequest{Token: boss, Name: "boss"})
	})
}
