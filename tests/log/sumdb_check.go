// Checks our output with golang.org/x/mod/sumdb, which shares no code with us.
// It reads one JSON request a line, and answers each with "ok" or the error.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type request struct {
	Key, Checkpoint string
	Older           string // with this, Proof is a consistency proof
	Entry           []byte // with this, Proof is an inclusion proof
	Index           int64
	Proof           []tlog.Hash
}

func open(signed, key string) (tree tlog.Tree, err error) {
	verifier, err := note.NewVerifier(key)
	if err != nil {
		return tree, err
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return tree, err
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) != 4 || lines[0] != verifier.Name() {
		return tree, errors.New("not a checkpoint of this log")
	}
	if tree.N, err = strconv.ParseInt(lines[1], 10, 64); err != nil {
		return tree, err
	}
	tree.Hash, err = tlog.ParseHash(lines[2])
	return tree, err
}

func check(r request) error {
	tree, err := open(r.Checkpoint, r.Key)
	if err != nil {
		return err
	}
	if r.Entry != nil {
		return tlog.CheckRecord(r.Proof, tree.N, tree.Hash, r.Index, tlog.RecordHash(r.Entry))
	}
	if r.Older != "" {
		older, err := open(r.Older, r.Key)
		if err != nil {
			return err
		}
		return tlog.CheckTree(r.Proof, tree.N, tree.Hash, older.N, older.Hash)
	}
	return nil
}

func main() {
	for input := json.NewDecoder(os.Stdin); ; {
		var r request
		if err := input.Decode(&r); err == io.EOF {
			return
		} else if err != nil {
			log.Fatal(err)
		}
		if err := check(r); err != nil {
			fmt.Println(err)
		} else {
			fmt.Println("ok")
		}
	}
}
