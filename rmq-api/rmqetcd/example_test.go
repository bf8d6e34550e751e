package rmqetcd_test

import (
	"context"
	"fmt"
	"log"
	"os"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/rmqetcd"
)

// A client finds the service in etcd, at a URL such as etcd://etcd-1:2379,etcd-2:2379.
func Example() {
	registry, err := rmqetcd.New(rmqetcd.Config{URL: os.Getenv("RMQ_REGISTRY")})
	if err != nil {
		log.Panic(err)
	}
	defer registry.Close()
	client, err := rmq.New(rmq.Config{Resolver: registry, Token: os.Getenv("RMQ_TOKEN")})
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	queue, err := client.DeclareQueue(context.Background(), rmq.Queue{Name: "orders"})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(queue.Name)
}
