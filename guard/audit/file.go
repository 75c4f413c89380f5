package audit

import (
	"io/fs"
	"os"

	"gopkg.in/natefinch/lumberjack.v2"
)

const (
	logMegabytes = 20
	logBackups   = 10
)

// logFile is the rotated log. It goes on under its own name if someone deletes, moves or empties the file.
type logFile struct {
	lumberjack.Logger
	before fs.FileInfo // what had the name before the last write
}

func newLogFile(path string) *logFile {
	return &logFile{Logger: lumberjack.Logger{Filename: path, MaxSize: logMegabytes, MaxBackups: logBackups}}
}

func (f *logFile) Write(line []byte) (int, error) {
	now, err := os.Stat(f.Filename)
	if err != nil || !os.SameFile(f.before, now) || now.Size() <= f.before.Size() {
		_ = f.Close() // the write opens it again
	}
	f.before = now
	return f.Logger.Write(line)
}
