// Package slice has the one function on slices that RMQ misses in the standard library.
package slice

// Map returns what convert makes of each item. The result is never nil, so it encodes as an empty list.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
