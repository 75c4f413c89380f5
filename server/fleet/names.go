package fleet

// IsCalled reports whether text is the start of the device's id, its serial number, or a name that it has or had.
func (m *Member) IsCalled(text string) bool {
	facts := m.Facts()
	return m.ID.IsCalled(text, facts.Name, facts.Serial, m.Name) || m.Summary != nil && m.ID.IsCalled(text, m.Summary.EarlierNames...)
}

// Renamed reports whether the device has had another name.
func (m *Member) Renamed() bool {
	return m.Summary != nil && (m.Summary.Facts.Name != m.Name || len(m.Summary.EarlierNames) > 0)
}
