package intake_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-api/spec"
	"github.com/reliable-message/rmq/rmq-cms/internal/intake"
)

func post(t *testing.T, size int, declared int64) *http.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", strings.NewReader(strings.Repeat("x", size)))
	r.ContentLength = declared
	return r
}

func TestLimitIsExactWithAndWithoutALength(t *testing.T) {
	const limit = 100_000
	budget := intake.NewBudget(limit + 1)
	for _, size := range []int{1, intake.Tiny - 1, intake.Tiny, intake.Tiny + 1, intake.Tiny + 2, limit, limit + 1} {
		for _, declared := range []int64{int64(size), -1} {
			body, release, err := budget.Read(httptest.NewRecorder(), post(t, size, declared), limit)
			release()
			if size > limit {
				require.ErrorIs(t, err, spec.TooLarge)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, strings.Repeat("x", size), string(body))
		}
	}
}

func TestFullBudgetRefusesLargeBodiesOnlyAndRecovers(t *testing.T) {
	budget := intake.NewBudget(100_001)
	read := func(size int) (func(), error) {
		_, release, err := budget.Read(httptest.NewRecorder(), post(t, size, int64(size)), intake.Small)
		return release, err
	}
	releaseFirst, err := read(100_000)
	require.NoError(t, err)

	release, err := read(50_000)
	require.ErrorIs(t, err, spec.Unavailable)
	release()
	release, err = read(200)
	require.NoError(t, err)
	release()

	releaseFirst()
	_, err = read(100_000)
	require.NoError(t, err)
}

type cutShort struct{}

func (cutShort) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

func TestClaimedLengthHoldsNoMemoryAndACutBodyIsRefused(t *testing.T) {
	r := post(t, 0, intake.Large)
	r.Body = io.NopCloser(io.MultiReader(strings.NewReader("{}"), cutShort{}))
	_, _, err := intake.NewBudget(1).Read(httptest.NewRecorder(), r, intake.Large)
	require.ErrorIs(t, err, spec.Invalid)
}
