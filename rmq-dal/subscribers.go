package dal

import (
	"cmp"
	"context"
	"slices"

	"github.com/uptrace/bun"
)

// kindSubscribers is the kind of the catalog rows that remember the queues which each topic has bound, since they may still hold its deliveries.
const kindSubscribers Kind = "subscribers"

// EverBound returns the queues that a topic binds or has bound, in order.
func (c *Catalog) EverBound(topic string) []string {
	queues := slices.Clone(*cmp.Or(c.subscribers[topic], &[]string{}))
	if t := c.Topics[topic]; t != nil {
		for _, b := range t.Bindings {
			queues = append(queues, b.Queue)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(queues)))
}

// keepSubscribers goes with each change of a topic.
func (s Declarations) keepSubscribers(ctx context.Context, tx bun.Tx, c *Catalog, topic string) error {
	queues := c.EverBound(topic)
	if len(queues) == len(*cmp.Or(c.subscribers[topic], &[]string{})) {
		return nil
	}
	return s.putCatalogRow(ctx, tx, &catalogRow{Kind: kindSubscribers, Name: topic, Revision: c.Revision + 1, Settings: encode(&queues)})
}
