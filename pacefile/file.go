package pacefile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"slices"
	"time"
)

// A state file is a line with its version, a header, the header's checksum, and
// a body with up to three records in it:
//
//	pace state 2\n | header | CRC | ... record ... record ...
//
// It is updated in place, as a rename would break locks, links and ownership.
// A new record never overwrites one that the header points to, and the header
// lies in one sector, so a process that is killed leaves the old or the new.
//
// Waiting for the disk at every update would cap the rate, so a power cut may
// tear the latest record. The header therefore also keeps one that is known to
// be on the disk, for use only after a reboot.
const (
	magic     = "pace state "
	firstLine = magic + "2\n"
	// Format 1 differs only in the fields of its records.
	firstLine1 = magic + "1\n"
	// maxSize is several times the largest file that the bounds on limits and waiters allow.
	maxSize    = 32 << 20
	flushEvery = 10 * time.Second
)

var (
	errForeign = errors.New("pace did not write it, and has left it alone; name a file that is new or empty")
	errDamaged = errors.New("it is damaged, and has been left alone; delete it to start anew")
	errVersion = errors.New("its format is unknown to this version of pace, and it has been left alone")
)

// header is stored in little-endian order, with no padding.
type header struct {
	Latest, Durable extent
	Flushed         int64  // the wall clock when Durable was
	Boot            uint32 // a checksum of the writer's boot
	Writing         bool   // an update has begun, so Sum means nothing
	Sum             uint32 // of the whole body
}

// An extent locates a record in the body.
type extent struct{ Offset, Length, Sum uint32 }

func (e extent) end() int64 { return int64(e.Offset) + int64(e.Length) }

func (e extent) overlaps(other extent) bool {
	return int64(e.Offset) < other.end() && int64(other.Offset) < e.end()
}

func (e extent) intactIn(body []byte) bool {
	return e.end() <= int64(len(body)) && crc32.ChecksumIEEE(body[e.Offset:e.end()]) == e.Sum
}

var bodyStart = len(firstLine) + binary.Size(header{}) + crc32.Size

func (h header) encode() []byte { return h.encodeAfter(firstLine) }

func (h header) encodeAfter(line string) []byte {
	encoded, _ := binary.Append([]byte(line), binary.LittleEndian, h) // fails only for a type of no fixed size
	return binary.LittleEndian.AppendUint32(encoded, crc32.ChecksumIEEE(encoded))
}

func decodeHeader(content []byte) (h header, _ error) {
	line := string(content[:min(len(content), len(firstLine))])
	switch {
	case !bytes.HasPrefix(content, []byte(magic)):
		return h, errForeign
	case len(line) == len(firstLine) && line != firstLine && line != firstLine1:
		return h, errVersion
	case len(content) < bodyStart:
		return h, errDamaged
	}
	if _, err := binary.Decode(content[len(firstLine):], binary.LittleEndian, &h); err != nil || !bytes.HasPrefix(content, h.encodeAfter(line)) {
		return h, errDamaged
	}
	return h, nil
}

// storage is what a file needs of an [os.File]; tests cut its writes short.
type storage interface {
	io.ReaderAt
	io.WriterAt
	Stat() (os.FileInfo, error)
	Sync() error
}

// A file is a state file while it is locked.
type file struct {
	storage
	header header
	body   []byte
}

// read returns the latest record, or no bytes if there is none yet.
func (f *file) read(present reading) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, errForeign
	}
	boot := crc32.ChecksumIEEE([]byte(present.Boot))
	if info.Size() == 0 {
		f.header = header{Flushed: present.Wall, Boot: boot}
		return nil, nil
	}
	content := make([]byte, info.Size())
	if _, err := f.ReadAt(content, 0); err != nil {
		return nil, err
	}
	h, err := decodeHeader(content)
	if err != nil {
		return nil, err
	}
	body, rebooted := content[bodyStart:], h.Boot != boot
	if rebooted && !h.Latest.intactIn(body) {
		h.Latest = h.Durable
	}
	if !h.Latest.intactIn(body) || h.Durable.end() > int64(len(body)) || !rebooted && !h.Writing && crc32.ChecksumIEEE(body) != h.Sum {
		return nil, errDamaged
	}
	// The flush comes before the decision, so that it cannot delay a caller who
	// has been granted into a clump with the next.
	if rebooted || time.Duration(present.Wall-h.Flushed).Abs() >= flushEvery {
		if err := f.Sync(); err != nil {
			return nil, err
		}
		h.Durable, h.Flushed, h.Boot = h.Latest, present.Wall, boot
	}
	f.header, f.body = h, body
	return body[h.Latest.Offset:h.Latest.end()], nil
}

// write makes record the latest. It follows read.
func (f *file) write(record []byte) error {
	h := f.header
	h.Writing = true
	if _, err := f.WriteAt(h.encode(), 0); err != nil {
		return err
	}
	h.Latest = h.extentFor(record)
	if _, err := f.WriteAt(record, int64(bodyStart)+int64(h.Latest.Offset)); err != nil {
		return err
	}
	if h.Durable.Length == 0 {
		h.Durable = h.Latest // the first record reaches the disk with the header
	}
	body := slices.Concat(f.body[:h.Latest.Offset], record, f.body[min(h.Latest.end(), int64(len(f.body))):])
	h.Writing, h.Sum = false, crc32.ChecksumIEEE(body)
	_, err := f.WriteAt(h.encode(), 0)
	return err
}

// extentFor returns the first place for record that spares those that h points to.
func (h header) extentFor(record []byte) extent {
	free := extent{Length: uint32(len(record)), Sum: crc32.ChecksumIEEE(record)}
	for {
		switch {
		case free.overlaps(h.Latest):
			free.Offset = uint32(h.Latest.end())
		case free.overlaps(h.Durable):
			free.Offset = uint32(h.Durable.end())
		default:
			return free
		}
	}
}
