package rmq

import (
	"context"
	"errors"
	"fmt"

	"github.com/cloudwego/kitex/client/callopt"

	"github.com/reliable-message/rmq/rmq-api/kitex_gen/rmqpb"
	"github.com/reliable-message/rmq/rmq-api/shared/dial"
	"github.com/reliable-message/rmq/rmq-api/spec"
)

// maxBatchBytes leaves the token and the framing room under spec.MaxRequestBytes.
const maxBatchBytes = spec.MaxRequestBytes - 64<<10

// Result is the outcome of one item of a batch.
type Result struct {
	Receipt
	Err error
}

// Batch carries out any number of ops, in as few requests as the limits allow, and returns a result for
// each. The error is that of the first op that failed; the others are not affected by it.
//
// Ops apply in list order, except that one that has to be retried can fall behind those for other ids.
func (c *Client) Batch(ctx context.Context, ops ...Op) ([]Result, error) {
	results := make([]Result, len(ops))
	items := make([]item, len(ops))
	todo := make([]int, 0, len(ops))
	for i := range ops {
		results[i] = Result{Receipt: Receipt{ID: ops[i].ID()}, Err: ops[i].encode(ctx, &items[i])}
		if results[i].Err == nil {
			todo = append(todo, i)
		}
	}
	for len(todo) > 0 {
		n := fit(len(todo), spec.MaxItems, maxBatchBytes, func(i int) int { return items[todo[i]].size })
		err := c.complete(ctx, items, results, todo[:n])
		todo = todo[n:]
		if err != nil { // the rest would only wait as long again
			for _, i := range todo {
				results[i].Err = err
			}
			break
		}
	}
	for i, result := range results {
		if result.Err != nil {
			return results, fmt.Errorf("op %d: %w", i, result.Err)
		}
	}
	return results, nil
}

// complete sends the items at the given indexes until each has its result. It returns an error if it gave up.
func (c *Client) complete(ctx context.Context, items []item, results []Result, todo []int) error {
	retry := c.newRetrier()
	for {
		list := make([]*rmqpb.BatchItem, len(todo))
		for n, i := range todo {
			list[n] = &items[i].BatchItem
		}
		var again []int
		retried := map[string]bool{}
		reply := c.exchange(ctx, list)
		for n, i := range todo {
			out, id := reply.outcome(n), results[i].ID
			results[i].State, results[i].Err = out.state, out.err
			// A confirm fails when the pre-send before it did, and deserves the same second chance.
			if out.again || out.err != nil && retried[id] && list[n].DirectSendMessage == nil {
				again, retried[id] = append(again, i), true
			}
		}
		if todo = again; len(todo) == 0 {
			return nil
		}
		if err := retry.pause(ctx, results[todo[0]].Err); err != nil {
			for _, i := range todo {
				results[i].Err = err
			}
			return err
		}
	}
}

// fit returns how many of the first count items go into one request: at least one.
func fit(count, maxItems, maxBytes int, size func(i int) int) int {
	n, bytes := 1, size(0)
	for ; n < min(count, maxItems); n++ {
		if bytes += size(n); bytes > maxBytes {
			break
		}
	}
	return n
}

// batchReply is what came of one batch request.
type batchReply struct {
	items   []*rmqpb.BatchItem
	results []*rmqpb.ItemOutcome
	err     error // of the whole request
	notSent bool
}

// outcome is what came of one attempt at one item.
type outcome struct {
	state   State
	receipt *rmqpb.Receipt
	err     error
	again   bool // another attempt is both safe and worthwhile
}

// exchange makes one attempt at one request.
func (c *Client) exchange(ctx context.Context, items []*rmqpb.BatchItem) batchReply {
	return c.exchangeBy(ctx, c.stub.Batch, items)
}

// batchCall is a method of the stub that takes a batch.
type batchCall func(context.Context, *rmqpb.BatchRequest, ...callopt.Option) (*rmqpb.BatchReply, error)

func (c *Client) exchangeBy(ctx context.Context, call batchCall, items []*rmqpb.BatchItem) batchReply {
	if err := ctx.Err(); err != nil {
		return batchReply{items: items, err: c.callError(ctx, err)}
	}
	reply, err := call(ctx, &rmqpb.BatchRequest{Token: c.cfg.Token, Items: items})
	switch {
	case err != nil:
		return batchReply{items: items, err: c.callError(ctx, err), notSent: dial.NotSent(err)}
	case reply == nil || len(reply.Results) != len(items):
		return batchReply{items: items, err: errMalformedReply()}
	}
	return batchReply{items: items, results: reply.Results}
}

func (r *batchReply) outcome(i int) outcome {
	err := r.err
	if err == nil {
		switch result := r.results[i]; {
		case result.Error != nil:
			err = dial.Error(result.Error)
		case result.Receipt == nil:
			err = errMalformedReply()
		default:
			return outcome{state: State(result.Receipt.State), receipt: result.Receipt}
		}
	}
	repeatable := r.notSent || r.items[i].DirectSendMessage == nil
	return outcome{err: err, again: repeatable && errors.Is(err, ErrUnavailable)}
}
