package rpcserver

import (
	"encoding/binary"
	"math/bits"

	"github.com/cloudwego/gopkg/protocol/thrift"

	"github.com/reliable-message/rmq/rmq-api/spec"
)

// Decoding may allocate maxExpansion times a request's size, plus freeCost. The densest request
// that means something, a batch of one-byte bodies with a header each, stays just below that.
const (
	maxExpansion = 16
	freeCost     = 4 << 10
)

var (
	errMalformed = spec.Invalid.Errorf("the request is not well-formed Thrift, or does not fill its frame exactly")
	errHollow    = spec.Invalid.Errorf("the request is mostly empty entries")
)

// inspect walks a call's arguments as the generated decoder will, without allocating. It returns
// about how many bytes that decoder will allocate, or the reason to keep the request from it.
func inspect(args []byte, s *shape) (int, error) {
	w := walker{rest: args}
	if err := w.fields(s); err != nil {
		return 0, err
	}
	if len(w.rest) > 0 {
		return 0, errMalformed
	}
	if w.cost > maxExpansion*len(args)+freeCost {
		return 0, errHollow
	}
	return w.cost, nil
}

type walker struct {
	rest []byte
	cost int
}

func (w *walker) value(s *shape, name string) error {
	switch s.wire {
	case thrift.STRUCT:
		w.cost += s.size
		return w.fields(s)
	case thrift.LIST, thrift.MAP:
		return w.entries(s, name)
	default:
		return w.scalar(s.wire)
	}
}

func (w *walker) scalar(wire thrift.TType) error {
	switch wire {
	case thrift.BOOL, thrift.BYTE:
		return w.skip(1)
	case thrift.I16:
		return w.skip(2)
	case thrift.I32:
		return w.skip(word)
	case thrift.I64, thrift.DOUBLE:
		return w.skip(2 * word)
	case thrift.STRING:
		length, err := w.length()
		if err != nil {
			return err
		}
		w.cost += length
		return w.skip(length)
	default:
		return errMalformed
	}
}

func (w *walker) fields(s *shape) error {
	var seen uint64
	for w.atField() {
		wire, id := w.fieldHeader()
		var err error
		switch {
		case id >= len(s.fields) || s.fields[id].shape == nil:
			err = w.unknown(wire, 0)
		case wire != s.fields[id].shape.wire:
			err = wrongType(s.fields[id].name)
		case seen&(1<<id) != 0: // the decoder would allocate for each repeat
			err = spec.Invalid.Fieldf(s.fields[id].name, "is given twice")
		default:
			seen |= 1 << id
			err = w.value(s.fields[id].shape, s.fields[id].name)
		}
		if err != nil {
			return err
		}
	}
	if err := w.stop(); err != nil {
		return err
	}
	if missing := s.required &^ seen; missing != 0 {
		return spec.Invalid.Fieldf(s.fields[bits.TrailingZeros64(missing)].name, "is required")
	}
	return nil
}

// unknown passes over a field from a newer IDL, which the decoder skips without allocating. Its own
// skipping is of no use here: it panics on a type code above 127.
func (w *walker) unknown(wire thrift.TType, depth int) error {
	if depth > maxDepth {
		return errMalformed
	}
	switch wire {
	case thrift.STRUCT:
		for w.atField() {
			wire, _ := w.fieldHeader()
			if err := w.unknown(wire, depth+1); err != nil {
				return err
			}
		}
		return w.stop()
	case thrift.LIST, thrift.SET:
		return w.unknownEntries(1, depth+1)
	case thrift.MAP:
		return w.unknownEntries(2, depth+1)
	default:
		return w.scalar(wire)
	}
}

func (w *walker) unknownEntries(parts, depth int) error {
	types, count, err := w.containerHeader(parts)
	for i := 0; i < count*parts && err == nil; i++ {
		err = w.unknown(wireType(types[i%parts]), depth)
	}
	return err
}

// entries walks a list or a map. The decoder ignores the types in its header, so they must be the IDL's.
func (w *walker) entries(s *shape, name string) error {
	parts := []*shape{s.key, s.elem}
	if s.key == nil {
		parts = parts[1:]
	}
	types, count, err := w.containerHeader(len(parts))
	if err != nil {
		return err
	}
	if err := spec.ValidateCount(name, count); err != nil {
		return err
	}
	w.cost += s.containerCost(count)
	for range count {
		for i, part := range parts {
			if wireType(types[i]) != part.wire {
				return wrongType(name)
			}
			if err := w.value(part, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *shape) containerCost(count int) int {
	const mapHeader, mapGroup = 48, 9 // Go's maps allocate 8 slots at least, and may be half empty
	switch {
	case s.wire == thrift.LIST:
		return count * s.size
	case count == 0:
		return mapHeader
	default:
		return mapHeader + max(mapGroup, 2*count)*s.size
	}
}

const fieldHeaderSize = 3

func (w *walker) atField() bool {
	return len(w.rest) >= fieldHeaderSize && wireType(w.rest[0]) != thrift.STOP
}

func (w *walker) fieldHeader() (wire thrift.TType, id int) {
	wire, id = wireType(w.rest[0]), int(binary.BigEndian.Uint16(w.rest[1:]))
	w.rest = w.rest[fieldHeaderSize:]
	return wire, id
}

func (w *walker) stop() error {
	if len(w.rest) == 0 || wireType(w.rest[0]) != thrift.STOP {
		return errMalformed
	}
	return w.skip(1)
}

// containerHeader reads the types of an entry's parts, and the number of entries.
func (w *walker) containerHeader(parts int) (types []byte, count int, err error) {
	types = w.rest
	if w.skip(parts) != nil || wireType(types[0]) < 0 || wireType(types[parts-1]) < 0 {
		return nil, 0, errMalformed
	}
	count, err = w.length()
	return types, count, err
}

func (w *walker) length() (int, error) {
	if len(w.rest) < word {
		return 0, errMalformed
	}
	length := int(int32At(w.rest, 0))
	if length < 0 {
		return 0, errMalformed
	}
	w.rest = w.rest[word:]
	return length, nil
}

func (w *walker) skip(n int) error {
	if n > len(w.rest) {
		return errMalformed
	}
	w.rest = w.rest[n:]
	return nil
}

func wireType(b byte) thrift.TType {
	return thrift.TType(b)
}

func wrongType(name string) error {
	return spec.Invalid.Fieldf(name, "does not have the type that the IDL gives it")
}
