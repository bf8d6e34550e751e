package sweep

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	dal "github.com/reliable-message/rmq/rmq-dal"
)

func TestMostOverdueQueueIsSweptAlthoughAnotherHasUsedUpTheTime(t *testing.T) {
	var swept []string
	began := make(chan struct{})
	reply, err := sweepEach([]dal.Partition{{Name: "overdue"}, {Name: "quick to count"}},
		func(queue string) (dal.Backlog, error) {
			if queue == "overdue" {
				<-began
			}
			return dal.Backlog{}, nil
		},
		func(queue string, _ dal.Backlog) (int, error) {
			if swept = append(swept, queue); queue != "overdue" {
				close(began)
				time.Sleep(partitionTime * 3 / 2) // a slow database
			}
			return 1, nil
		})
	require.NoError(t, err)
	require.Equal(t, []string{"quick to count", "overdue"}, swept)
	require.EqualValues(t, 2, reply.Count)
}
