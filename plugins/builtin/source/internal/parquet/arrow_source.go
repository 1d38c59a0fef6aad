package parquet

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/cedar-engine/cedar-engine/core/op"
	"github.com/cedar-engine/cedar-engine/core/storage"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/internal/lru"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/find"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/index"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/ipc"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/lookup"
	"github.com/cedar-engine/cedar-engine/plugins/builtin/source/internal/shards"
)

// ArrowSource reads Arrow files.
func ArrowSource() op.Source {
	spec := op.Spec{
		Name: "arrow", Kind: op.Reader, Opaque: true, Params: params(),
		Doc: "Reads the rows of Arrow IPC files and streams, Feather files, and folders of Hugging Face's `save_to_disk`. " +
			"Local files are mapped and read in place. The fields are those that `parquet` gives for the same table.",
	}
	return op.Source{Spec: spec, Open: func(ctx context.Context, p op.Params, env op.Env) (op.Dataset, error) {
		columns := p.Strings("columns")
		format := shards.Format{
			Name: spec.Name, Revision: 1, Extensions: []string{"arrow", "arrows", "feather", "ipc"},
			Scan:     func(s *shards.Scan) (any, error) { return scanArrow(s, columns) },
			Columnar: true, Saved: true, Looks: ipc.Looks,
		}
		if len(columns) > 0 {
			format.Stated = fmt.Sprintf("%q", columns) // The types of others are not checked.
		}
		return shards.Open(ctx, format, p, env, func(set *shards.Set) (op.Dataset, error) {
			t, blobs, err := newTable(set, columns, env)
			switch {
			case err != nil:
				return nil, err
			case set.Streamed():
				return &arrowStreamed{streamed{t, columns}}, nil
			}
			d := &arrowIndexed{byIndex: byIndex{table: t}, columns: columns, blobs: blobs, readsAhead: p.String("shuffle_by") != "sample"}
			d.files = lru.New(lru.Limits{Bytes: 16 << 20, Entries: 32}, t, d.openFile)
			d.rows = lookup.New(d, t)
			return d, nil
		})
	}}
}

// arrowContents says where a file's rows are.
type arrowContents struct {
	// Blocks each hold an ipc.Block.
	Blocks       []index.Blob     `json:"blocks"`
	Dictionaries []ipc.Dictionary `json:"dictionaries,omitzero"`
}

func scanArrow(pass *shards.Scan, chosen []string) (any, error) {
	s, err := ipc.Scan(pass.Ctx, pass.File, pass.Remote)
	if err != nil {
		return nil, err
	}
	columns, err := columnsOf(s.Schema, chosen)
	if err != nil {
		return nil, err
	}
	var contents arrowContents
	for {
		block, err := s.Next()
		if err != nil {
			return nil, err
		} else if block == nil {
			break
		}
		rows, size := block.Measure()
		encoded, err := binary.Append(nil, binary.LittleEndian, block)
		if err != nil {
			return nil, err
		}
		pass.Hash(encoded)
		contents.Blocks = append(contents.Blocks, pass.Put(encoded))
		pass.Blocks = append(pass.Blocks, index.Block{First: pass.Count, End: size})
		pass.Count += rows
		if read := block[len(block)-1].Message.End; pass.Head && read > index.BlockSize && s.BetweenBatches() {
			pass.Count = int64(float64(pass.Count) * float64(pass.File.Info().Size) / float64(read))
			break
		}
	}
	contents.Dictionaries = s.Dictionaries
	text, err := json.Marshal(contents)
	return &layout{Leaves: columns.withNulls(s), Classes: classesIn(s.Schema.Metadata["huggingface"]), Contents: pass.Put(text)}, err
}

// arrowIndexed is Arrow files that are read by their indexes.
type arrowIndexed struct {
	byIndex
	columns []string     // as the parameter has them
	blobs   []index.Blob // of each file's contents
	files   *lru.Cache[int, *arrowFile]
	// readsAhead says that a block's rows are wanted together, so that its pages are best read at once.
	readsAhead bool
}

// arrowFile is what it takes to read a file, but for the open file itself.
type arrowFile struct {
	arrowContents
	schema  *ipc.Schema
	columns arrowColumns
	mapping *ipc.Mapping
	size    int64
}

func (f *arrowFile) Size() int64 { return f.size }
func (f *arrowFile) Release()    {}

func (d *arrowIndexed) openFile(ctx context.Context, file int) (*arrowFile, error) {
	const bytesPerLeaf = 1 << 10
	f := new(arrowFile)
	return f, d.Use(ctx, file, func(data storage.File, x io.ReaderAt) error {
		text, err := d.blobs[file].Read(x)
		if err == nil {
			err = json.Unmarshal(text, &f.arrowContents)
		}
		if err != nil {
			return find.Fault(err)
		}
		if f.schema, err = ipc.ReadSchema(ctx, data, d.Remote()); err != nil {
			return err
		}
		f.columns, err = columnsOf(f.schema, d.columns)
		f.mapping, f.size = ipc.MapFile(data), int64(len(text)+bytesPerLeaf*len(f.columns.leaves))
		return err
	})
}

func (d *arrowIndexed) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	b := d.BlockAt(request.Offset)
	s := d.newSegment(b.File, b.First, int(b.Rows), request.Want)
	err := d.files.Use(ctx, b.File, func(f *arrowFile) error {
		return d.Use(ctx, b.File, func(data storage.File, x io.ReaderAt) error {
			stored, err := f.Blocks[b.Number].Read(x)
			block := make(ipc.Block, len(stored)/binary.Size(ipc.Piece{}))
			if err == nil {
				_, err = binary.Decode(stored, binary.LittleEndian, block)
			}
			if err != nil {
				return find.Fault(err)
			}
			file := ipc.File{Data: data, Remote: d.Remote(), Mapping: f.mapping, Schema: f.schema, Dictionaries: f.Dictionaries}
			return s.loadArrow(ctx, file, f.columns, block, request.Reserve)
		})
	})
	if err != nil {
		return nil, nil, d.inBlock(b, err)
	}
	for _, v := range s.columns {
		if v != nil && d.readsAhead {
			v.inFile.Fetch()
		}
	}
	return s, nil, nil
}

func (d *arrowIndexed) Close() error {
	d.files.Close()
	return d.byIndex.Close()
}

// arrowStreamed is Arrow files that are read from front to back. A Cursor's Offset is a row of the file.
type arrowStreamed struct{ streamed }

// arrowReader is the Reader of a Cursor.
type arrowReader struct {
	storage.File
	scanner *ipc.Scanner
	columns arrowColumns
	misfit  error
	// block is the next, or nil at the end. It starts at the file's row first.
	block ipc.Block
	first int64
}

func (d *arrowStreamed) Load(ctx context.Context, request op.LoadRequest) (op.Segment, *op.Cursor, error) {
	r, open := request.Reader.(*arrowReader)
	var err error
	if !open {
		r = new(arrowReader)
		if r.File, err = d.OpenStreamed(ctx, request.Shard); err != nil {
			return nil, nil, err
		}
		err = d.begin(ctx, r, request)
	}
	rows, _ := r.block.Measure()
	s := d.newSegment(request.Shard, r.first, int(rows), request.Want)
	if s.misfit = r.misfit; err == nil && r.misfit == nil && rows > 0 {
		file := ipc.File{Data: r.File, Remote: d.Remote(), Schema: r.scanner.Schema, Dictionaries: r.scanner.Dictionaries}
		err = s.loadArrow(ctx, file, r.columns, r.block, request.Reserve)
	}
	if err == nil {
		err = r.advance()
	}
	if err = d.ConfirmStreamed(ctx, request.Shard, r.File, err); err != nil {
		return nil, nil, errors.Join(err, r.Close())
	}
	if r.block == nil {
		return s, nil, r.Close()
	}
	return s, &op.Cursor{Shard: request.Shard, Offset: r.first, Reader: r}, nil
}

func (d *arrowStreamed) begin(ctx context.Context, r *arrowReader, request op.LoadRequest) (err error) {
	if r.scanner, err = ipc.Scan(ctx, r.File, d.Remote()); err != nil {
		return err
	}
	if r.columns, err = columnsOf(r.scanner.Schema, d.columns); err != nil {
		return err
	}
	r.misfit = d.checkFits(r.columns.leaves, classesIn(r.scanner.Schema.Metadata["huggingface"]), request.Want)
	err = r.advance()
	for err == nil && r.block != nil && r.first < request.Offset {
		err = r.advance()
	}
	if err == nil && request.Offset > 0 && (r.block == nil || r.first != request.Offset) {
		return fmt.Errorf("it has no block at row %d, where the checkpoint goes on", request.Offset)
	}
	return err
}

func (r *arrowReader) advance() (err error) {
	rows, _ := r.block.Measure()
	r.first += rows
	r.block, err = r.scanner.Next()
	return err
}
