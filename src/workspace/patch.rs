//! A file's change as `git apply` takes it.

use gix_index::hash::{self, Kind};

use super::{Entry, FileDiff, text};

const BASE85: &[u8; 85] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
/// A line of a binary patch starts with one of these, for 1 to 52 bytes.
const LENGTHS: &[u8; 52] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const LINK: &str = "120000";

/// A file's mode as git writes it, and its bytes.
type Side<'a> = Option<(&'static str, &'a [u8])>;

impl FileDiff {
    /// Empty if git would see no change, or if a side was too large to save.
    pub fn patch(&self) -> String {
        let mode = |entry: &Option<Entry>| match entry.as_ref()? {
            Entry::File { mode, .. } if mode & 0o100 != 0 => Some("100755"),
            Entry::File { .. } => Some("100644"),
            Entry::Link { .. } => Some(LINK),
            Entry::Folder { .. } => None,
        };
        let old = mode(&self.change.before).map(|mode| (mode, &self.before[..]));
        let new = mode(&self.change.after).map(|mode| (mode, &self.after[..]));
        let path = self.change.path.as_str();
        match (old, new) {
            _ if old == new || self.change.is_one_sided() => String::new(),
            // git changes a file's kind only by deleting it.
            (Some((was, _)), Some((is, _))) if (was == LINK) != (is == LINK) => {
                section(path, old, None) + &section(path, None, new)
            }
            _ => section(path, old, new),
        }
    }
}

fn section(path: &str, old: Side, new: Side) -> String {
    let (a, b) = (quoted(&format!("a/{path}")), quoted(&format!("b/{path}")));
    let mut out = format!("diff --git {a} {b}\n");
    out += &match (old, new) {
        (None, Some((mode, _))) => format!("new file mode {mode}\n"),
        (Some((mode, _)), None) => format!("deleted file mode {mode}\n"),
        (Some((was, _)), Some((is, _))) if was != is => format!("old mode {was}\nnew mode {is}\n"),
        _ => String::new(),
    };
    let [before, after] = [old, new].map(|side| side.map_or(&[][..], |(_, bytes)| bytes));
    if before == after {
        return out;
    }
    // Text in another encoding goes as binary, so that the patch itself is always UTF-8.
    if [before, after].iter().any(|bytes| bytes.contains(&0) || str::from_utf8(bytes).is_err()) {
        out += &format!("index {}..{}\n", object_name(old), object_name(new));
        return out + "GIT binary patch\n" + &literal(after) + &literal(before);
    }
    let name = |side: Side, name: &str| match side {
        None => "/dev/null".into(),
        Some(_) if name.contains(' ') => format!("{name}\t"),
        Some(_) => name.to_owned(),
    };
    out += &format!("--- {}\n+++ {}\n", name(old, &a), name(new, &b));
    for passage in text::unified(before, after) {
        out += &(passage.header + "\n");
        for line in passage.lines {
            out.push(line.sign);
            out += &String::from_utf8_lossy(line.text);
            if !line.text.ends_with(b"\n") {
                out += "\n\\ No newline at end of file\n";
            }
        }
    }
    out
}

fn object_name(side: Side) -> String {
    let name = side.and_then(|(_, bytes)| {
        let mut hasher = hash::hasher(Kind::Sha1);
        hasher.update(format!("blob {}\0", bytes.len()).as_bytes());
        hasher.update(bytes);
        hasher.try_finalize().ok()
    });
    name.unwrap_or(Kind::Sha1.null()).to_string()
}

fn literal(bytes: &[u8]) -> String {
    let mut out = format!("literal {}\n", bytes.len());
    for line in miniz_oxide::deflate::compress_to_vec_zlib(bytes, 1).chunks(LENGTHS.len()) {
        out.push(LENGTHS[line.len() - 1].into());
        for group in line.chunks(4) {
            let number = u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            out.extend((0..5).rev().map(|place| char::from(BASE85[(number / 85u32.pow(place) % 85) as usize])));
        }
        out.push('\n');
    }
    out + "\n"
}

/// In C's quotes, if it holds anything but plain ASCII.
fn quoted(name: &str) -> String {
    let escape = |byte: u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let escaped: String = name.bytes().map(escape).collect();
    if escaped == name { escaped } else { format!("\"{escaped}\"") }
}
