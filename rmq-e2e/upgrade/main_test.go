package upgrade

import (
	"testing"

	"github.com/reliable-message/rmq/rmq-e2e/servertest"
)

func TestMain(m *testing.M) {
	servertest.AllowParallel(3)
	m.Run()
}
