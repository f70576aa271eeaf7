package appender

import (
	"io"
	"os"

	"github.com/zeebo/xxh3"
)

// An identity tells a file from another that took its place. It has no device
// number, since that can change at a reboot.
type identity struct {
	Inode uint64 `json:"inode,omitempty"`
	// Born tells apart two files that had one inode in turn. It is 0 where the system does not say.
	Born int64 `json:"born,omitempty"`
}

func identityOf(path string, info os.FileInfo) identity {
	return identity{idOf(info).inode, birthTime(path)}
}

// at returns the file at path if it has this identity, and otherwise nil. It follows no link.
func (id identity) at(path string) (os.FileInfo, error) {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || identityOf(path, info) != id {
		return nil, err
	}
	return info, nil
}

const headSize = 1 << 10

// A head stands for a file's first bytes, and so shows that it was overwritten in place.
type head struct {
	HeadSize int64  `json:"head_size,omitempty"`
	HeadHash uint64 `json:"head_hash,omitempty"`
}

func headOf(data []byte) head {
	data = data[:min(len(data), headSize)]
	return head{int64(len(data)), xxh3.Hash(data)}
}

func (h head) begins(file io.ReaderAt) (bool, error) {
	data, err := io.ReadAll(io.NewSectionReader(file, 0, min(max(h.HeadSize, 0), headSize)))
	return headOf(data) == h, err
}
