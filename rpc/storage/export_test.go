package storage

// Shrink makes pages and the parts of a copy as small as S3 allows.
func (c *Client) Shrink() *Client {
	c.s3.pageKeys, c.s3.copyPartBytes = 3, 5<<20
	return c
}

const MaxParts = maxParts

var PartBytes = partBytes
