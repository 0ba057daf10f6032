package fileiotest

import (
	"context"
	"iter"

	"ingestd/fileio"
)

// Call is a call that is about to be made.
type Call struct {
	Op    fileio.Op
	Path  string   // the file or folder; a Link's destination; a Delete's first path
	Paths []string // every path; a Link's are from and to
}

// Fault is what becomes of a call. The zero Fault lets it through.
type Fault struct {
	// Err is returned in place of the call's result. For an Abort it skips the clean-up.
	Err error
	// Applied makes the call before returning Err, as when a reply is lost.
	Applied bool
}

// Hook wraps store so that hook hears of each call first, on the caller's goroutine, and may block.
// That includes a File's ReadAt and a Writer's Write, Close and Abort.
func Hook(store fileio.Store, hook func(context.Context, Call) Fault) fileio.Store {
	return &hooked{store, hook}
}

type hooked struct {
	store fileio.Store
	hook  func(context.Context, Call) Fault
}

func (h *hooked) ForTable(table fileio.Table) fileio.Store {
	return Hook(fileio.ForTable(h.store, table), h.hook)
}

func on(op fileio.Op, path string) Call { return Call{op, path, []string{path}} }

func (h *hooked) do(ctx context.Context, call Call, op func() error) error {
	fault := h.hook(ctx, call)
	if fault.Err == nil {
		return op()
	}
	if fault.Applied {
		_ = op()
	}
	return fault.Err
}

// ask is do for a call that changes nothing, so that it never needs applying.
func ask[T any](ctx context.Context, h *hooked, call Call, op func() (T, error)) (T, error) {
	if err := h.hook(ctx, call).Err; err != nil {
		var zero T
		return zero, err
	}
	return op()
}

func (h *hooked) ReadFile(ctx context.Context, path string) ([]byte, error) {
	return ask(ctx, h, on(fileio.OpReadFile, path), func() ([]byte, error) { return h.store.ReadFile(ctx, path) })
}

func (h *hooked) Open(ctx context.Context, path string, size int64) (fileio.File, error) {
	f, err := ask(ctx, h, on(fileio.OpOpen, path), func() (fileio.File, error) { return h.store.Open(ctx, path, size) })
	if err != nil {
		return nil, err
	}
	return &hookedFile{f, ctx, h, path}, nil
}

func (h *hooked) Stat(ctx context.Context, path string) (fileio.Info, error) {
	return ask(ctx, h, on(fileio.OpStat, path), func() (fileio.Info, error) { return h.store.Stat(ctx, path) })
}

func (h *hooked) Exists(ctx context.Context, path string) (bool, error) {
	return ask(ctx, h, on(fileio.OpExists, path), func() (bool, error) { return h.store.Exists(ctx, path) })
}

func (h *hooked) List(ctx context.Context, dir string) ([]fileio.Info, error) {
	return ask(ctx, h, on(fileio.OpList, dir), func() ([]fileio.Info, error) { return h.store.List(ctx, dir) })
}

func (h *hooked) Walk(ctx context.Context, dir string) iter.Seq2[fileio.Info, error] {
	return func(yield func(fileio.Info, error) bool) {
		if err := h.hook(ctx, on(fileio.OpWalk, dir)).Err; err != nil {
			yield(fileio.Info{}, err)
			return
		}
		h.store.Walk(ctx, dir)(yield)
	}
}

func (h *hooked) Create(ctx context.Context, path string) (fileio.Writer, error) {
	var w fileio.Writer
	if err := h.do(ctx, on(fileio.OpCreate, path), func() (err error) {
		w, err = h.store.Create(ctx, path)
		return err
	}); err != nil {
		if w != nil {
			_ = w.Close() // a lost reply leaves an empty file
		}
		return nil, err
	}
	return &hookedWriter{writer: w, ctx: ctx, hooked: h, path: path}, nil
}

func (h *hooked) WriteFile(ctx context.Context, path string, data []byte) error {
	return h.do(ctx, on(fileio.OpWriteFile, path), func() error { return h.store.WriteFile(ctx, path, data) })
}

func (h *hooked) Publish(ctx context.Context, path string, data []byte) error {
	return h.do(ctx, on(fileio.OpPublish, path), func() error { return h.store.Publish(ctx, path, data) })
}

func (h *hooked) Link(ctx context.Context, from, to string) error {
	return h.do(ctx, Call{fileio.OpLink, to, []string{from, to}}, func() error { return h.store.Link(ctx, from, to) })
}

func (h *hooked) Delete(ctx context.Context, paths ...string) error {
	if len(paths) == 0 {
		return nil
	}
	return h.do(ctx, Call{fileio.OpDelete, paths[0], paths}, func() error { return h.store.Delete(ctx, paths...) })
}

func (h *hooked) DeleteAll(ctx context.Context, dir string) error {
	return h.do(ctx, on(fileio.OpDeleteAll, dir), func() error { return h.store.DeleteAll(ctx, dir) })
}

type hookedFile struct {
	fileio.File
	ctx    context.Context
	hooked *hooked
	path   string
}

func (f *hookedFile) ReadAt(p []byte, off int64) (int, error) {
	return ask(f.ctx, f.hooked, on(fileio.OpReadAt, f.path), func() (int, error) { return f.File.ReadAt(p, off) })
}

type hookedWriter struct {
	writer fileio.Writer
	ctx    context.Context
	hooked *hooked
	path   string
	err    error // the first failure, which ends the file
	closed bool
}

func (w *hookedWriter) Write(p []byte) (int, error) {
	if w.err == nil {
		w.err = w.hooked.do(w.ctx, on(fileio.OpWrite, w.path), func() error {
			_, err := w.writer.Write(p)
			return err
		})
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *hookedWriter) Close() error {
	if w.err == nil && !w.closed {
		w.err = w.hooked.do(w.ctx, on(fileio.OpClose, w.path), w.writer.Close)
		w.closed = w.err == nil
	}
	return w.err
}

func (w *hookedWriter) Abort() {
	if w.closed {
		return
	}
	_ = w.hooked.do(w.ctx, on(fileio.OpAbort, w.path), func() error {
		w.writer.Abort()
		return nil
	})
}
