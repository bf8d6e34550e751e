package rmqtest_test

import (
	"context"
	"fmt"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-cli/rmqtest"
)

// In a test, rmqtest.Start(t, "orders") takes the place of New, its error check and Close.
func Example() {
	server, err := rmqtest.New("orders")
	if err != nil {
		panic(err)
	}
	defer server.Close()

	ctx := context.Background()
	go func() { // it ends when the server is closed
		_ = server.Client.Consume(ctx, rmq.ConsumerConfig{Queue: "orders"}, func(_ context.Context, d *rmq.Delivery) error {
			fmt.Printf("shipping %s\n", d.Body)
			return nil
		})
	}()
	receipt, err := server.Client.Send(ctx, rmq.Message{Queue: "orders", Body: []byte("tea")})
	if err != nil {
		panic(err)
	}
	if err := server.Await(ctx, receipt.ID, rmq.Done); err != nil {
		panic(err)
	}
	// Output: shipping tea
}
