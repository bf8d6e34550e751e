package upgrade

import (
	"testing"

	"github.com/reliable-message/rmq/rmq-e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
