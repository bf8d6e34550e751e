package chaos_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	rmq "github.com/reliable-message/rmq/rmq-api"
	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
	"github.com/reliable-message/rmq/rmq-runtime/admin"
	"github.com/reliable-message/rmq/rmq-runtime/kitex_gen/adminpb"
)

// order tells the consumers' handlers to misbehave.
func (c *cluster) order(name string) func() {
	return func() { require.NoError(c.t, os.WriteFile(filepath.Join(c.orders, name), nil, 0o600)) }
}

func (c *cluster) speedUp() { require.NoError(c.t, os.Remove(filepath.Join(c.orders, beSlow))) }

// stopConsumer stops a consumer as a deployment would. One that has only just started may not handle the signal yet.
func stopConsumer(p *harness.Process) {
	p.Signal(syscall.SIGTERM)
	_ = p.Wait()
}

// poison sends a message that crashes each consumer that runs it, and starts them again until RMQ has given it up.
func (c *cluster) poison() {
	id := c.Send(rmq.Message{Queue: poisoned})
	for deadline, dead := time.Now().Add(3*harness.Timeout), false; !dead; time.Sleep(4 * harness.Poll) {
		require.True(c.t, time.Now().Before(deadline), "the message that crashes its consumers is never given up")
		dead = c.State(id) == rmq.Dead
		for _, p := range c.processes[consumer] {
			if !p.Running() {
				c.crashes++
				p.Start()
			}
		}
	}
}

// discardSome is an operator who discards the newest messages that are on their way, while slow handlers keep them waiting.
func (c *cluster) discardSome() {
	ctx, token := c.t.Context(), c.Token
	for _, queue := range allQueues() {
		for _, state := range []rmq.State{rmq.Sent, rmq.Ready} {
			request := &adminpb.SearchRequest{Token: token, Filter: &adminpb.Filter{Queue: queue, State: string(state)}, Limit: 5}
			page := insist(ctx, func(ctx context.Context) (*adminpb.MessagePage, error) { return c.Admin.SearchMessages(ctx, request) })
			for _, m := range page.Items {
				insist(ctx, func(ctx context.Context) (bool, error) { return true, c.discard(ctx, m.Id) })
			}
		}
	}
	time.Sleep(slowHandler) // so that they would start more than a second later
	c.speedUp()
}

// discard notes a discard once it has returned. It does nothing if the message is done by now.
func (c *cluster) discard(ctx context.Context, id string) error {
	m, err := c.Admin.GetMessage(ctx, &rmqpb.MessageRequest{Token: c.Token, MessageId: id})
	if err == nil {
		_, err = c.Admin.ActOnMessage(ctx, &adminpb.ActionRequest{Token: c.Token, MessageId: id, Action: admin.ActionDiscard})
	}
	if err == nil {
		c.records.discards[delivery{m.Summary.Queue, string(m.Content.Body)}] = time.Now()
	} else if refusal := dial.Error(err); errors.Is(refusal, rmq.ErrConflict) || errors.Is(refusal, rmq.ErrNotFound) {
		return nil
	}
	return err
}
