package policy

// memo keeps the results of work that groups share, by all that the work depends on.
type memo[K comparable, V any] struct{ results map[K]V }

func (m *memo[K, V]) get(key K, work func() V) V {
	result, done := m.results[key]
	if done {
		return result
	}
	if result = work(); m.results == nil {
		m.results = map[K]V{}
	}
	m.results[key] = result
	return result
}
