package nodes

import "context"

// Restore adds an encoded batch from an archive to an output's journal. It returns
// store.ErrNoRoom rather than take the room that live events need.
func (s *storage) Restore(ctx context.Context, output string, record []byte) error {
	return s.store.Restore(ctx, output, record)
}
