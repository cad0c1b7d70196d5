package hadoop

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
)

// TokenFileVariable names the file from which a Hadoop program reads its tokens.
const TokenFileVariable = "HADOOP_TOKEN_FILE_LOCATION"

// A token file begins with its magic and a version. In version 0 a count of tokens and a count of
// secrets each come before their fields. Version 1 is protobuf.
const tokenFileMagic = "HDTS"

var errTokenFile = errors.New("the tokens are not in the format of Hadoop's token files, or are cut short")

// ParseTokens reads a token file. No bytes are no tokens, and bytes after the end are ignored, since
// Spark sends a whole buffer.
func ParseTokens(file []byte) (*hd.Credentials, error) {
	credentials := &hd.Credentials{}
	if rest, ok := bytes.CutPrefix(file, []byte(tokenFileMagic+"\x01")); ok {
		if (*ipc.Frame)(&rest).Next(credentials) != nil {
			return nil, errTokenFile
		}
		return credentials, nil
	}
	rest, ok := bytes.CutPrefix(file, []byte(tokenFileMagic+"\x00"))
	if len(file) == 0 {
		return credentials, nil
	}
	r := &fieldReader{rest: rest, broken: !ok}
	for n := r.count(); n > 0 && !r.broken; n-- {
		alias, identifier, password, kind, service := r.field(), r.field(), r.field(), r.field(), r.field()
		token := NewToken(string(kind), identifier, password, string(service))
		credentials.Tokens = append(credentials.Tokens, &hd.Credential{Alias: string(alias), Token: token})
	}
	for n := r.count(); n > 0 && !r.broken; n-- {
		credentials.Secrets = append(credentials.Secrets, &hd.Credential{Alias: string(r.field()), Secret: r.field()})
	}
	if r.broken {
		return nil, errTokenFile
	}
	return credentials, nil
}

// FormatTokens returns a token file of version 0, which every release of Hadoop reads.
func FormatTokens(credentials *hd.Credentials) []byte {
	file := appendCount([]byte(tokenFileMagic+"\x00"), len(credentials.GetTokens()))
	for _, c := range credentials.GetTokens() {
		t := c.GetToken()
		file = appendFields(file, []byte(c.GetAlias()), t.GetIdentifier(), t.GetPassword(), []byte(t.GetKind()), []byte(t.GetService()))
	}
	file = appendCount(file, len(credentials.GetSecrets()))
	for _, c := range credentials.GetSecrets() {
		file = appendFields(file, []byte(c.GetAlias()), c.GetSecret())
	}
	return file
}

// ReplaceTokens takes the tokens of one kind out of a token file, and puts others in.
func ReplaceTokens(file []byte, kind string, with ...*hd.Token) ([]byte, error) {
	credentials, err := ParseTokens(file)
	if err != nil {
		return nil, err
	}
	credentials.Tokens = slices.DeleteFunc(credentials.Tokens, func(c *hd.Credential) bool { return c.GetToken().GetKind() == kind })
	for _, token := range with {
		credentials.Tokens = append(credentials.Tokens, &hd.Credential{Alias: token.GetKind(), Token: token})
	}
	return FormatTokens(credentials), nil
}

// A count below 128 is one byte. A greater one is longCount less its number of bytes, and then those.
const longCount = 0x90

func appendCount(file []byte, n int) []byte {
	if n < 0x80 {
		return append(file, byte(n))
	}
	digits := bytes.TrimLeft(binary.BigEndian.AppendUint32(nil, uint32(n)), "\x00")
	return append(append(file, byte(longCount-len(digits))), digits...)
}

func appendFields(file []byte, fields ...[]byte) []byte {
	for _, field := range fields {
		file = append(appendCount(file, len(field)), field...)
	}
	return file
}

// A fieldReader returns nothing once it is broken.
type fieldReader struct {
	rest   []byte
	broken bool
}

func (r *fieldReader) take(n int) (taken []byte) {
	if r.broken = r.broken || n < 0 || n > len(r.rest); !r.broken {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *fieldReader) count() (n int) {
	digits := r.take(1)
	if !r.broken && digits[0] >= 0x80 {
		size := longCount - int(digits[0])
		r.broken = size < 1 || size > 3
		digits = r.take(size)
	}
	for _, digit := range digits {
		n = n<<8 | int(digit)
	}
	return n
}

func (r *fieldReader) field() []byte { return r.take(r.count()) }
