// Command demo starts a private RMQ, takes five orders through what can go wrong with a message,
// and checks that exactly the committed ones were shipped. `make demo` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/reliable-message/rmq/examples/internal/app"
)

// timeout bounds the whole play. It takes a few seconds unless the machine is very busy.
const timeout = 2 * time.Minute

var (
	binary = flag.String("rmq", "bin/rmq", "the rmq program")
	broker = flag.String("broker", "pull", "pull, or rabbitmq for the broker at RMQ_TEST_AMQP")
	queue  = flag.String("queue", "orders", "the queue's name")
	stay   = flag.Bool("stay", false, "keep the console up afterwards, until Ctrl-C")
)

func main() {
	flag.Parse()
	signal.Ignore(syscall.SIGPIPE) // a reader that leaves early must not prevent the cleaning up
	if part := os.Getenv(doomedVariable); part != "" {
		app.Main(func(ctx context.Context) error { return playDoomed(ctx, part) })
		return
	}
	app.Main(run)
}

func run(ctx context.Context) (err error) {
	amqp, through, err := chooseBroker()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "rmq-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	playing, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("the demo did not finish within %s", timeout))
	defer cancel()
	server, err := startServer(playing, *binary, dir, amqp)
	if err != nil {
		return err
	}
	defer server.stop()
	fmt.Printf("RMQ is running on SQLite, and delivers %s.\n", through)
	fmt.Println("A shop sends each order to a warehouse. Each has a database of its own.")

	s, err := setStage(playing, server, dir, *queue)
	if err != nil {
		return err
	}
	defer s.strike()
	if err := s.play(playing); ctx.Err() != nil {
		return errors.New("interrupted")
	} else if err != nil {
		return fmt.Errorf("%w%s", err, server.logForError())
	}
	if *stay {
		fmt.Printf("\nThe console shows these messages. Each one's page has its timeline.\n\n")
		fmt.Printf("   Open      http://%s\n   User      admin\n   Password  %s\n", server.httpAddr, server.password)
		fmt.Printf("\nCtrl-C stops the demo and deletes its data.\n")
		<-ctx.Done()
	}
	return nil
}

func chooseBroker() (amqp, through string, err error) {
	switch amqp = os.Getenv("RMQ_TEST_AMQP"); {
	case *broker == "pull":
		return "", "by pull, with no broker", nil
	case *broker != "rabbitmq":
		return "", "", fmt.Errorf("the broker is %q; it must be pull or rabbitmq", *broker)
	case amqp == "":
		return "", "", errors.New("RMQ_TEST_AMQP is not set; `make demo BROKER=rabbitmq` starts a broker and sets it")
	}
	return amqp, "through RabbitMQ", nil
}
