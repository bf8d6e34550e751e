package rmq_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	rmq "github.com/reliable-message/rmq/rmq-api"
)

// The examples that need a service are run by rmq-e2e/sdk/examples, which checks what they print.

// connect returns a client, and declares the queue that an example uses.
func connect(queue string) *rmq.Client {
	client, err := rmq.New(rmq.Config{Addrs: []string{os.Getenv("RMQ_SERVICE")}, Token: os.Getenv("RMQ_TOKEN")})
	check(err)
	_, err = client.DeclareQueue(context.Background(), rmq.Queue{Name: queue})
	check(err)
	return client
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	client, err := rmq.New(rmq.Config{Addrs: []string{os.Getenv("RMQ_SERVICE")}, Token: os.Getenv("RMQ_TOKEN")})
	check(err)
	defer client.Close()

	_, err = client.DeclareQueue(ctx, rmq.Queue{Name: "greetings"})
	check(err)
	_, err = client.Send(ctx, rmq.Message{Queue: "greetings", Body: []byte("hello")})
	check(err)

	check(client.Consume(ctx, rmq.ConsumerConfig{Queue: "greetings"}, func(_ context.Context, d *rmq.Delivery) error {
		fmt.Println(string(d.Body))
		stop() // Consume acknowledges this message, and then returns
		return nil
	}))
}

func ExampleClient_Prepare() {
	ctx, client := context.Background(), connect("orders")
	defer client.Close()

	receipt, err := client.Prepare(ctx, rmq.Message{Queue: "orders", Key: "order-7", Body: []byte(`{"order":7}`)})
	check(err)
	fmt.Println(receipt.State)

	// Commit your own transaction here. After a rollback, call Cancel.
	receipt, err = client.Confirm(ctx, receipt.ID)
	check(err)
	fmt.Println(receipt.State)
}

func ExampleClient_Cancel() {
	ctx, client := context.Background(), connect("reminders")
	defer client.Close()

	receipt, err := client.Send(ctx, rmq.Message{Queue: "reminders", Body: []byte("please pay"), Delay: 24 * time.Hour})
	check(err)

	// The customer has paid before the reminder's time.
	receipt, err = client.Cancel(ctx, receipt.ID)
	check(err)
	fmt.Println(receipt.State)
}

func ExampleClient_Batch() {
	client := connect("invoices")
	defer client.Close()

	results, err := client.Batch(context.Background(),
		rmq.SendOp(rmq.Message{Queue: "undeclared", Body: []byte("first")}),
		rmq.SendOp(rmq.Message{Queue: "invoices", Body: []byte("second")}),
	)
	fmt.Println(errors.Is(err, rmq.ErrNotFound), results[1].State)
}

func ExampleClient_DeclareTopic() {
	ctx, client := context.Background(), connect("shipping")
	defer client.Close()

	_, err := client.DeclareTopic(ctx, rmq.Topic{
		Name: "events", Type: rmq.TypeTopic, Bindings: []rmq.Binding{{Queue: "shipping", Key: "order.*"}},
	})
	check(err)
	receipt, err := client.Send(ctx, rmq.Message{Topic: "events", RoutingKey: "order.paid", Body: []byte(`{"order":7}`)})
	check(err)
	fmt.Println(receipt.State)
}

func ExampleClient_Bind() {
	ctx, client := context.Background(), connect("audit")
	defer client.Close()
	_, err := client.DeclareTopic(ctx, rmq.Topic{Name: "refunds", Type: rmq.TypeTopic})
	check(err)

	binding := rmq.Binding{Queue: "audit", Key: "eu.#"}
	check(client.Bind(ctx, "refunds", binding))
	removed, err := client.Unbind(ctx, "refunds", binding)
	check(err)
	fmt.Println(removed)
}

func ExampleClient_PatchQueue() {
	ctx, client := context.Background(), connect("ledger")
	defer client.Close()
	_, err := client.DeclareQueue(ctx, rmq.Queue{Name: "ledger", Ordered: true, Rate: 50})
	check(err)

	q, err := client.PatchQueue(ctx, rmq.QueuePatch{Name: "ledger", Ordered: new(false)})
	check(err)
	fmt.Println(q.Ordered, q.Rate)
}

func ExampleClient_Receive() {
	ctx, client := context.Background(), connect("reports")
	defer client.Close()
	_, err := client.Send(ctx, rmq.Message{Queue: "reports", Body: []byte("monthly")})
	check(err)

	deliveries, err := client.Receive(ctx, "reports", 10, 2*time.Second)
	check(err)
	for _, d := range deliveries {
		receipt, err := client.Ack(ctx, d.ID)
		check(err)
		fmt.Println(string(d.Body), receipt.State)
	}
}

func ExampleClient_Consume() {
	ctx, stop := context.WithCancel(context.Background()) // in a program, signal.NotifyContext
	defer stop()
	client := connect("mail")
	defer client.Close()
	receipt, err := client.Send(ctx, rmq.Message{Queue: "mail", Body: []byte("nobody@example.com")})
	check(err)

	check(client.Consume(ctx, rmq.ConsumerConfig{Queue: "mail", Concurrency: 4}, func(_ context.Context, d *rmq.Delivery) error {
		fmt.Println("attempt", d.Attempt)
		if d.Attempt == 1 {
			return rmq.RetryAfter(errors.New("the mail server is busy"), 100*time.Millisecond)
		}
		stop()
		return rmq.Permanent(errors.New("no such mailbox"))
	}))

	states, err := client.States(context.Background(), receipt.ID)
	check(err)
	fmt.Println(states[receipt.ID])
}

func ExampleError() {
	client, err := rmq.New(rmq.Config{Token: "a token"})
	check(err)
	defer client.Close()

	_, err = client.Send(context.Background(), rmq.Message{Queue: "orders"})
	if refusal, ok := errors.AsType[*rmq.Error](err); ok {
		fmt.Println(errors.Is(err, rmq.ErrInvalid), refusal.Field)
	}
	// Output: true body
}
