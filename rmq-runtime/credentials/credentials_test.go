package credentials_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reliable-message/rmq/rmq-runtime/credentials"
)

func TestOnlyTheOwnerCanReadTheFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	_, err := credentials.Read(dir)
	require.ErrorIs(t, err, fs.ErrNotExist)

	written := credentials.File{Token: "token", User: "admin", Password: "password"}
	require.NoError(t, credentials.Write(dir, written))
	read, err := credentials.Read(dir)
	require.NoError(t, err)
	assert.Equal(t, written, read)
	info, err := os.Stat(credentials.Path(dir))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestDamagedFileIsNamedAndNotQuoted(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(credentials.Path(dir), []byte(`{"token": hunter2}`), 0o600))
	_, err := credentials.Read(dir)
	assert.EqualError(t, err, credentials.Path(dir)+` is damaged: it must be a JSON object with a "token"`)
}
