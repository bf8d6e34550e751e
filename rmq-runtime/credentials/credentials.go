// Package credentials reads and writes the file in which a first start leaves the admin's token and password.
package credentials

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// File is the content of the file.
type File struct {
	Token    string `json:"token"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
}

// Path returns the file's place in a data folder.
func Path(dir string) string { return filepath.Join(dir, "credentials.json") }

// Read returns the file in dir. A missing one is fs.ErrNotExist.
func Read(dir string) (File, error) {
	data, err := os.ReadFile(Path(dir))
	if err != nil {
		return File{}, err
	}
	var file File
	if json.Unmarshal(data, &file) != nil || file.Token == "" {
		// The parser's own error may quote a secret.
		return File{}, fmt.Errorf(`%s is damaged: it must be a JSON object with a "token"`, Path(dir))
	}
	return file, nil
}

// Write stores the file in dir, for its owner alone. After a crash it is whole or absent.
func Write(dir string, file File) error {
	data, err := json.MarshalIndent(file, "", "  ") //nolint:gosec // holding the password is this file's purpose
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(dir, ".credentials-*")
	if err != nil {
		return err
	}
	_, err = temp.Write(append(data, '\n'))
	if err = errors.Join(err, temp.Sync(), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), Path(dir))
	}
	if err != nil {
		return errors.Join(err, os.Remove(temp.Name()))
	}
	folder, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
