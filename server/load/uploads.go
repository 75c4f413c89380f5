package load

import (
	"container/list"
	"sync"
)

// maxUploading bounds the bytes promised by requests that have yet to show whose they are.
const maxUploading = 256 << 20

// Uploads makes room for a request's body by giving up on the oldest, so that those who stall cannot keep others out.
type Uploads struct {
	mu      sync.Mutex
	reading list.List
	total   int64
}

type upload struct {
	size  int64
	abort func()
}

// Begin notes that a body is being read. abort is not called after end has returned.
func (u *Uploads) Begin(size int64, abort func()) (end func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	mine := u.reading.PushBack(&upload{size + workUnit, abort})
	for u.total += size + workUnit; u.total > maxUploading && u.reading.Front() != mine; {
		u.forget(u.reading.Front()).abort()
	}
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.forget(mine)
	}
}

// forget may be called twice for one upload.
func (u *Uploads) forget(e *list.Element) *upload {
	gone := u.reading.Remove(e).(*upload)
	u.total, gone.size = u.total-gone.size, 0
	return gone
}
