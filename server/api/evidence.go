package api

// The routes of reports and archives.
const (
	// EvidencePath streams what a report on the query's at, or from and to, needs, in the format of package evidence.
	EvidencePath = "/v1/evidence"
	// ArchivePath streams the same with every bundle and device list. Without a query it has all that the server keeps.
	ArchivePath = "/v1/evidence/archive"
	// InventoriesPath holds the company's device lists, by date.
	InventoriesPath = "/v1/inventories"
)
