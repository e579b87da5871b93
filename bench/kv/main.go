// The twin of examples/kv_server, for the commands that the benchmark sends: GET, and SET with its
// expiry. It has the same limits, buffer, lock and pipelining. It prints its address.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"strconv"
	"sync"
	"time"
)

const (
	mostArguments    = 1024
	mostRequestBytes = 1 << 20
	mostUnsent       = 64 << 10
)

var errMalformed = errors.New("the request is malformed or too large")

type value struct {
	text   []byte
	expiry time.Time
	reaper *time.Timer
}

type store struct {
	sync.Mutex
	values map[string]*value
}

// find needs the lock.
func (s *store) find(key []byte) *value {
	found := s.values[string(key)]
	if found != nil && found.reaper != nil && !time.Now().Before(found.expiry) {
		delete(s.values, string(key))
		return nil
	}
	return found
}

// set needs the lock. A life of 0 has no end.
func (s *store) set(key, text []byte, life time.Duration) {
	own := s.values[string(key)]
	if own == nil {
		own = &value{}
		s.values[string(key)] = own
	} else if own.reaper != nil {
		own.reaper.Stop()
	}
	*own = value{text: append(own.text[:0], text...)}
	if life != 0 {
		kept := bytes.Clone(key)
		own.expiry = time.Now().Add(life)
		own.reaper = time.AfterFunc(life, func() {
			s.Lock()
			defer s.Unlock()
			s.find(kept)
		})
	}
}

type session struct {
	store  *store
	conn   net.Conn
	reader *bufio.Reader
	args   [][]byte
	out    []byte
}

func (s *session) flush() (err error) {
	if len(s.out) != 0 {
		_, err = s.conn.Write(s.out)
		s.out = s.out[:0]
	}
	return err
}

// Read is for the reader. Answers go out only when it has to ask.
func (s *session) Read(buffer []byte) (int, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	return s.conn.Read(buffer)
}

func (s *session) readSize(mark byte, most int) (int, error) {
	line, err := s.reader.ReadSlice('\n')
	if err != nil {
		return 0, err
	}
	if len(line) < 4 || line[0] != mark {
		return 0, errMalformed
	}
	size, err := strconv.Atoi(string(line[1 : len(line)-2]))
	if err != nil || size < 0 || size > most {
		return 0, errMalformed
	}
	return size, nil
}

func (s *session) readRequest() ([][]byte, error) {
	count, err := s.readSize('*', mostArguments)
	if err != nil {
		return nil, err
	}
	for len(s.args) < count {
		s.args = append(s.args, nil)
	}
	room := mostRequestBytes
	for i := range count {
		size, err := s.readSize('$', room)
		if err != nil {
			return nil, err
		}
		if cap(s.args[i]) < size+2 {
			s.args[i] = make([]byte, size+2)
		}
		if _, err := io.ReadFull(s.reader, s.args[i][:size+2]); err != nil {
			return nil, err
		}
		s.args[i] = s.args[i][:size]
		room -= size
	}
	return s.args[:count], nil
}

func lifeOf(unit, count []byte) time.Duration {
	number, _ := strconv.ParseInt(string(count), 10, 32)
	if bytes.EqualFold(unit, []byte("EX")) {
		return time.Duration(number) * time.Second
	} else if bytes.EqualFold(unit, []byte("PX")) {
		return time.Duration(number) * time.Millisecond
	}
	return 0
}

func (s *session) execute(args [][]byte) {
	is := func(name string, count int) bool {
		return len(args) == count+1 && bytes.EqualFold(args[0], []byte(name))
	}
	s.store.Lock()
	defer s.store.Unlock()
	switch {
	case is("GET", 1):
		if found := s.store.find(args[1]); found == nil {
			s.out = append(s.out, "$-1\r\n"...)
		} else {
			s.out = strconv.AppendInt(append(s.out, '$'), int64(len(found.text)), 10)
			s.out = append(append(append(s.out, "\r\n"...), found.text...), "\r\n"...)
		}
	case is("SET", 2):
		s.store.set(args[1], args[2], 0)
		s.out = append(s.out, "+OK\r\n"...)
	case is("SET", 4) && lifeOf(args[3], args[4]) > 0:
		s.store.set(args[1], args[2], lifeOf(args[3], args[4]))
		s.out = append(s.out, "+OK\r\n"...)
	default:
		s.out = append(s.out, "-ERR unknown command, or wrong arguments\r\n"...)
	}
}

func (s *session) run() {
	defer s.conn.Close()
	s.reader = bufio.NewReader(s)
	for {
		args, err := s.readRequest()
		if err != nil {
			return
		}
		s.execute(args)
		if len(s.out) > mostUnsent && s.flush() != nil {
			return
		}
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	shared := &store{values: map[string]*value{}}
	for {
		conn, err := listener.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go (&session{store: shared, conn: conn}).run()
	}
}
