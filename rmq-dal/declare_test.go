package dal_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	dal "github.com/reliable-message/rmq/rmq-dal"
)

func TestDeclarationsOnSeveralReplicasAtOnceAllStand(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, r *replica) {
		r.declare(spec.Queue{Name: "q"})
		r.bind("t")
		patches := []spec.Queue{{Name: "q", Rate: 5}, {Name: "q", Ordered: true}, {Name: "q", Description: "d"}, {Name: "q", Check: checked(1)}}
		replicas, errs := []*replica{r, r.another()}, make([]error, len(patches))
		var all sync.WaitGroup
		for i, q := range patches {
			all.Go(func() {
				_, _, declareErr := replicas[i%2].DeclareQueue(t.Context(), q.Patch(), true)
				_, bindErr := replicas[i%2].Bind(t.Context(), "t", spec.Binding{Queue: "q", Key: fmt.Sprint(i)}, func(*spec.Topic) error { return nil })
				errs[i] = errors.Join(declareErr, bindErr)
			})
		}
		all.Wait()
		require.NoError(t, errors.Join(errs...))

		c, err := r.Reload(t.Context())
		require.NoError(t, err)
		q := c.Queues["q"]
		require.True(t, q.Rate == 5 && q.Ordered && q.Description == "d" && q.Check.URL != "", "%+v", q)
		require.Len(t, c.Topics["t"].Bindings, len(patches))
	})
}

func TestDoneMessagesKeepTheRetentionOfTheirDeletedQueue(t *testing.T) {
	const month, day = 720 * time.Hour, 24 * time.Hour
	onEachDatabase(t, func(t *testing.T, r *replica) {
		finish := func(queue string) {
			for _, id := range r.claim(queue) {
				r.must(op(dal.Ack, id))
			}
		}
		r.hasCapacity.Store(false)
		queues := []string{"gone", "back"}
		for _, name := range queues {
			r.declare(spec.Queue{Name: name, Retention: spec.Duration(month)})
			r.must(sendOp(name, name))
		}
		r.bind("t", spec.Binding{Queue: "gone"})
		r.must(dal.StoreOp(dal.Send, &spec.Message{ID: "event", Topic: "t", Body: []byte("body")}))
		require.NoError(t, r.Delete(t.Context(), dal.KindTopic, "t"))
		for _, name := range queues {
			finish(name)
			require.NoError(t, r.Delete(t.Context(), dal.KindQueue, name))
		}
		end := r.Now() + month.Milliseconds()

		r.advance(time.Second)
		r.declare(spec.Queue{Name: "back"})
		r.must(sendOp("new", "back"))
		finish("back")
		r = r.another()
		promised := func() {
			c, err := r.Reload(t.Context())
			require.NoError(t, err)
			for _, id := range []string{"gone", "back", dal.DeliveryID("event", "gone")} {
				require.Equal(t, end, c.PurgeAt(r.row(id)), id)
			}
		}
		promised()

		r.advance(day)
		require.Equal(t, 1, r.purge())
		require.False(t, r.exists("new"))
		require.NoError(t, r.Delete(t.Context(), dal.KindQueue, "back"))
		r.advance(month - day - 2*time.Second)
		require.Zero(t, r.purge())
		promised()
		r.advance(time.Second)
		require.Equal(t, 4, r.purge())
	})
}
