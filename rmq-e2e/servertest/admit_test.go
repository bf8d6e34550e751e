package servertest

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAdmissionCoversSubtestsAndEndsWithItsTest(t *testing.T) {
	var name string
	t.Run("a", func(t *testing.T) {
		name = t.Name()
		Admit(t)
		t.Run("child", func(t *testing.T) { require.True(t, isAdmitted(t.Name())) })
		require.False(t, isAdmitted(name+"b"), "another test whose name begins alike")
	})
	require.False(t, isAdmitted(name))
}

func TestASlotHasOneHolderUntilItIsClosed(t *testing.T) {
	dir := t.TempDir()
	first, taken := freeSlot(t, dir, 2)
	require.Zero(t, taken)
	second, taken := freeSlot(t, dir, 2)
	require.Equal(t, 1, taken)
	defer second.Close()
	none, taken := freeSlot(t, dir, 2)
	require.Nil(t, none)
	require.Equal(t, 2, taken)

	require.NoError(t, first.Close())
	again, taken := freeSlot(t, dir, 2)
	require.Equal(t, 1, taken)
	require.NoError(t, again.Close())
}
