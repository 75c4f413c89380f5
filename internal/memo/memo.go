// Package memo keeps the results of work, so that it is done once.
package memo

// Map holds results by a key, which must have all that the work depends on.
// The zero value is ready. It is not safe for concurrent use.
type Map[K comparable, V any] struct{ results map[K]V }

// Get returns the result for a key, and does the work if there is none.
func (m *Map[K, V]) Get(key K, work func() V) V {
	result, _ := m.Try(key, func() (V, error) { return work(), nil })
	return result
}

// Try is [Map.Get] for work that can fail. A failure is not kept.
func (m *Map[K, V]) Try(key K, work func() (V, error)) (V, error) {
	if result, done := m.results[key]; done {
		return result, nil
	}
	result, err := work()
	if err != nil {
		return result, err
	}
	if m.results == nil {
		m.results = map[K]V{}
	}
	m.results[key] = result
	return result, nil
}

// Has reports whether there is a result for a key.
func (m *Map[K, V]) Has(key K) bool {
	_, done := m.results[key]
	return done
}
