package admin_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

func TestOnlySubscribeOrWriteQueuesLetsAQueueHearATopic(t *testing.T) {
	r := onSQLite(t)
	own, orders := r.role([]string{"mine"}, spec.WriteQueues), []string{r.topic("orders")}
	bind := func(token, topic, queue string) *rmqpb.BindRequest {
		return &rmqpb.BindRequest{Token: token, Topic: topic, Binding: &rmqpb.Binding{Queue: r.queue(queue), Key: spec.NewID()}}
	}
	refused(t, spec.Forbidden, r.rmq.BindQueue, bind(r.token("consumer", own, "consumer"), "orders", "mine"))
	must(t, r.rmq.BindQueue, bind(r.token("owner", own, r.role(orders, spec.WriteQueues)), "orders", "mine"))

	subscriber := r.token("subscriber", own, r.role(orders, spec.Subscribe))
	must(t, r.rmq.BindQueue, bind(subscriber, "orders", "mine"))
	refused(t, spec.Forbidden, r.rmq.BindQueue, bind(subscriber, r.topic("salaries"), "mine"))
	refused(t, spec.Forbidden, r.rmq.BindQueue, bind(subscriber, "orders", "theirs"))
	refused(t, spec.Forbidden, r.rmq.DeclareTopic, &rmqpb.DeclareTopicRequest{Token: subscriber, Topic: &rmqpb.Topic{Name: "orders"}})
}

func TestASubscriberLeavesRoomForOthersHoweverManyQueuesItHas(t *testing.T) {
	r := onSQLite(t)
	hears := r.role([]string{r.topic("orders")}, spec.Subscribe)
	mail, shop := r.token("mail", hears, r.role([]string{"mail.*"}, spec.WriteQueues)), r.token("shop", hears, r.role([]string{"shop"}, spec.WriteQueues))
	bind := func(token, queue string, key int) *rmqpb.BindRequest {
		return &rmqpb.BindRequest{Token: token, Topic: "orders", Binding: &rmqpb.Binding{Queue: r.queue(queue), Key: strconv.Itoa(key)}}
	}
	for key := range spec.MaxSubscriberBindings {
		must(t, r.rmq.BindQueue, bind(mail, "mail.first", key))
	}
	refused(t, spec.TooLarge, r.rmq.BindQueue, bind(mail, "mail.second", 0))
	require.Zero(t, must(t, r.rmq.BindQueue, bind(mail, "mail.first", 0)).Changed)
	must(t, r.rmq.BindQueue, bind(shop, "shop", 0))
	must(t, r.rmq.BindQueue, bind(root, "mail.second", 0))
}

func TestWriteQueuesIncludesSubscribeForAdminsAndForHandingItOut(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.role(nil, spec.Permissions()...) // the longest list fits its column
		lead := r.token("lead", r.role([]string{"orders"}, spec.WriteQueues, spec.Administer))
		hears := func(topic string) *adminpb.RoleRequest {
			return &adminpb.RoleRequest{Token: lead, Role: &adminpb.Role{Name: "hears-" + topic, Permissions: []string{"subscribe"}, Patterns: []string{topic}}}
		}
		must(t, r.CreateToken, &adminpb.ApiTokenRequest{Token: lead, Name: "mail", Roles: []string{must(t, r.DeclareRole, hears("orders")).Name}})
		refused(t, spec.Forbidden, r.DeclareRole, hears("salaries"))

		older := slices.DeleteFunc(spec.Permissions(), func(p spec.Permission) bool { return p == spec.Subscribe })
		boss := r.token("boss", r.role(nil, older...))
		must(t, r.DeleteToken, &rmqpb.NameRequest{Token: boss, Name: "bootstrap"})
		refused(t, spec.Conflict, r.DeleteToken, &rmqpb.NameRequest{Token: boss, Name: "boss"})
	})
}
