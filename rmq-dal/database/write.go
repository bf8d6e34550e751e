package database

import (
	"slices"
	"strconv"
	"strings"

	"github.com/uptrace/bun/schema"

	"github.com/reliable-message/rmq/rmq-api/shared/slice"
)

// Verb is what a Write does.
type Verb int

// The verbs.
const (
	Insert Verb = iota
	Update
	Delete
)

// Write changes some rows of one table. It holds them by column, with a value for each row.
type Write struct {
	Verb  Verb
	Table string
	// IDs picks the rows of an Update or a Delete. If there are Versions, each row must have its own.
	IDs      Texts
	Versions Ints
	Columns  []Column
}

// Column is what a Write stores in one column.
type Column struct {
	Name   string
	Values Values
	// Add makes an Update add the values to the stored ones.
	Add bool
}

// assignment starts the part of an UPDATE's SET clause that ends with the value.
func (c Column) assignment() string {
	if c.Add {
		return c.Name + " = s." + c.Name + " + "
	}
	return c.Name + " = "
}

// Values is Texts, Ints or Blobs. The rows of one commit mostly share their values, and a shared one is sent once.
type Values interface {
	len() int
	// shared reports whether the rows from one index up to another all have the same value.
	shared(from, to int) bool
	appendLiteral(d schema.Dialect, text []byte, row int) []byte
	// postgres returns the type, and the first value and all values as pgx takes them.
	postgres() (typeName string, first, all any)
}

// Texts are the values of a text column.
type Texts []string

// Ints are the values of an integer column.
type Ints []int64

// Blobs are the values of a binary column. Nil is NULL.
type Blobs [][]byte

func (v Texts) len() int { return len(v) }
func (v Ints) len() int  { return len(v) }
func (v Blobs) len() int { return len(v) }

func (v Texts) shared(from, to int) bool { return allEqual(v[from:to]) }
func (v Ints) shared(from, to int) bool  { return allEqual(v[from:to]) }
func (Blobs) shared(from, to int) bool   { return to-from == 1 }

func (v Texts) appendLiteral(d schema.Dialect, text []byte, row int) []byte {
	return d.AppendString(text, v[row])
}
func (v Ints) appendLiteral(_ schema.Dialect, text []byte, row int) []byte {
	return strconv.AppendInt(text, v[row], 10)
}
func (v Blobs) appendLiteral(d schema.Dialect, text []byte, row int) []byte {
	return d.AppendBytes(text, v[row])
}

func (v Texts) postgres() (typeName string, first, all any) { return "text", v[0], []string(v) }
func (v Ints) postgres() (typeName string, first, all any)  { return "bigint", v[0], []int64(v) }
func (v Blobs) postgres() (typeName string, first, all any) { return "bytea", v[0], [][]byte(v) }

func allEqual[T comparable](values []T) bool {
	return !slices.ContainsFunc(values, func(value T) bool { return value != values[0] })
}

func columnNames(columns []Column) string {
	return strings.Join(slice.Map(columns, func(c Column) string { return c.Name }), ", ")
}
