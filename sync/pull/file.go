package pull

import (
	"context"
	"io"
	"net/http"

	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// Spool takes a bundle as it downloads, under its name in the repository, and returns its bytes.
type Spool func(name string, body io.Reader) ([]byte, error)

// file fetches a file of the repository. A bundle that the spool cannot take comes into memory,
// so that a full disk does not hide which release it keeps out.
func (c *Client) file(ctx context.Context, name string, limit int64, spool Spool) ([]byte, error) {
	if spool != nil && trust.IsBundle(name) {
		body, err := c.Open(ctx, c.fileRequest(name, limit))
		if err != nil {
			return nil, err
		}
		data, err := spool(name, body)
		if _ = body.Close(); err == nil || body.Err() != nil {
			return data, body.Err()
		}
	}
	if c.Static {
		return c.staticFile(ctx, name, limit)
	}
	return c.Do(ctx, c.fileRequest(name, limit))
}

func (c *Client) fileRequest(name string, limit int64) transport.Request {
	folder := wire.RepoPath
	if c.Static {
		folder = "/"
	}
	return transport.Request{Method: http.MethodGet, Target: folder + name, Limit: limit}
}
