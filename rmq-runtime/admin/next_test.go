package admin_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reliable-message/rmq/rmq-runtime/admin"
)

func TestANextStepsSentenceIsFilledIn(t *testing.T) {
	at := time.Date(2030, 1, 2, 15, 4, 5, 0, time.UTC)
	for code := range admin.NextSentences {
		assert.NotContains(t, admin.NextText(code, at, "billing"), "{{", code)
	}
	assert.Equal(t, "Its next attempt is due at 2030-01-02T15:04:05Z.", admin.NextText(admin.NextRetry, at, ""))
	assert.Equal(t, "It has been running on consumer {{.When}} since 2030-01-02T15:04:05Z.", admin.NextText(admin.NextRunning, at, "{{.When}}"),
		"a consumer's name stays text")
}
