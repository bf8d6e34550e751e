package database

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// SQLiteFile is what a sqlite: URL names.
type SQLiteFile struct {
	// Path is absolute.
	Path string
	// busyTimeout is in milliseconds.
	busyTimeout uint64
	mustExist   bool
}

var (
	pragmaForm = regexp.MustCompile(`^(\w+)\s*[(=]\s*([\w-]+)\s*\)?$`)
	// notAPath matches a name that nobody means: one with a stray quote or parameter, or the start of another URL.
	notAPath = regexp.MustCompile(`(?i)^['"]|['"]$|[;&#]\s*[\w ]+=|^(sqlite3?|file|jdbc|postgres(ql)?|mysql):`)

	errInMemory = errors.New("a database in memory would lose every message at a restart: write sqlite:PATH")
)

// SQLiteURL returns the URL of a file, whatever characters its path has.
func SQLiteURL(path string) string {
	return "file:" + strings.ReplaceAll(url.PathEscape(filepath.ToSlash(filepath.Clean(path))), "%2F", "/")
}

// ParseSQLiteURL finds the file of a sqlite: or file: URL, which need not exist. It creates nothing.
func ParseSQLiteURL(rawURL string) (SQLiteFile, error) {
	u, err := unwrap(rawURL)
	if err != nil || u.dialect != "sqlite" {
		return SQLiteFile{}, errors.New("the URL must look like sqlite:PATH")
	}
	f := SQLiteFile{busyTimeout: 5000}
	// The first release took all of the URL for the file's name, parameters included. Such a file has the data.
	if f.Path = strings.TrimPrefix(u.rest, "//"); u.scheme != "sqlite" || !isFile(f.Path) {
		location, query, _ := strings.Cut(u.rest, "?")
		if f.Path, err = sqlitePath(u.scheme, location); err != nil {
			return f, err
		}
		parameters, err := splitQuery(query, url.QueryUnescape)
		if err != nil {
			return f, err
		}
		if err := eachParameter(parameters, f.take); err != nil {
			return f, err
		}
	}
	if f.mustExist && !isFile(f.Path) {
		return f, fmt.Errorf("there is no file %s, and the parameter mode=rw forbids making one", f.Path)
	}
	f.Path, err = filepath.Abs(f.Path)
	return f, err
}

// DSN returns what sql.Open takes, with more of the driver's parameters.
func (f SQLiteFile) DSN(parameters string) string {
	query := "_pragma=busy_timeout(" + strconv.FormatUint(f.busyTimeout, 10) + ")&" + parameters
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(f.Path), RawQuery: query}).String()
}

func sqlitePath(scheme, location string) (string, error) {
	if inner, found := strings.CutPrefix(strings.TrimPrefix(location, "//"), "file:"); found {
		scheme, location = "file", inner
	}
	path, slashes := strings.CutPrefix(location, "//")
	switch {
	case path == "" || strings.TrimPrefix(path, "/") == ":memory:":
		return "", errInMemory
	case scheme == "file": // SQLite's own URI, which is percent-encoded
		if slashes {
			path = strings.TrimPrefix(path, "localhost")
		}
		decoded, err := url.PathUnescape(path)
		if err != nil || (slashes && !strings.HasPrefix(path, "/")) || strings.Contains(path, "#") {
			return "", errors.New("the URL must look like file:PATH or file:///PATH, with special characters percent-encoded")
		}
		return decoded, nil
	case isFile(path):
	case notAPath.MatchString(path):
		return "", errors.New("the URL must look like sqlite:PATH, with no quotes around the path and a ? before any parameters")
	case slashes && couldBeRelative(path):
		return "", fmt.Errorf("programs read a path after three slashes in two ways: write sqlite:%s or sqlite:%s", path, path[1:])
	}
	return path, nil
}

// couldBeRelative reports whether the path of sqlite:///PATH would also do from the working folder, as SQLAlchemy reads it.
func couldBeRelative(path string) bool {
	relative, found := strings.CutPrefix(path, "/")
	other, err := filepath.Abs(relative)
	if !found || err != nil || other == filepath.Clean(path) {
		return false
	}
	_, err = os.Stat(filepath.Dir(other))
	return err == nil
}

// isFile is also true of a file that cannot be looked at, so that no other takes its place.
func isFile(path string) bool {
	info, err := os.Stat(path)
	return (err == nil && !info.IsDir()) || errors.Is(err, os.ErrPermission)
}

func (f *SQLiteFile) take(p parameter) (err error) {
	what := ""
	if p.name == "_pragma" {
		parts := pragmaForm.FindStringSubmatch(p.value)
		if parts == nil {
			return errors.New("must look like _pragma=busy_timeout(5000)")
		}
		p, what = parameter{parts[1], parts[2]}, "with "+parts[1]+" "
	}
	switch key := p.key(); {
	case key == "busytimeout", p.name == "_timeout":
		f.busyTimeout, err = p.count("milliseconds")
	case key == "mode" && p.is("memory"):
		err = fmt.Errorf("is wrong: %w", errInMemory)
	case key == "mode" && p.is("rw", "rwc"):
		f.mustExist = p.is("rw")
	case (key == "journalmode" || key == "journal") && p.is("wal"), (key == "synchronous" || key == "sync") && p.is("full", "2"):
	case key == "foreignkeys", key == "fk", key == "txlock", key == "cache", key == "timeformat", key == "uri", key == "checksamethread":
		// These mean nothing for RMQ's tables and statements.
	case key == "synchronous", key == "sync":
		err = errors.New("must be FULL, because RMQ flushes every commit: correct or remove it")
	default:
		err = errors.New("is not one that RMQ takes, because it tunes SQLite itself: remove it")
	}
	if err != nil {
		return fmt.Errorf("%s%w", what, err)
	}
	return nil
}
