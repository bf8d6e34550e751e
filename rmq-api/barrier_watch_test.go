package rmq

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestNoMarkerIsLookedForWithoutTheOlderOnesOfItsKey(t *testing.T) {
	t.Parallel()
	now := time.Now()
	old := func(id, key string) *watchedMarker {
		return &watchedMarker{id: id, key: key, since: now.Add(-time.Minute), lookAt: now.Add(time.Hour)}
	}
	w := commitWatch{lasts: time.Hour, markers: []*watchedMarker{
		old("slow", "a"), old("another key", "b"), old("no key", ""), {id: "next", key: "a", since: now}, {id: "keyless", since: now},
	}}
	ids, _ := w.due()
	require.Equal(t, []string{"slow", "next", "keyless"}, ids)
}
