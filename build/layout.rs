//! Holds Rust to the C compiler's layout of every nginx struct.
//!
//! Sizes and the offsets of ordinary fields become assertions on nginx-sys's types, which fail the build. Its
//! accessors for bit-fields cannot be checked so, and are wrong from nginx 1.29.3 on. So others are written from
//! the bits that the C compiler sets. Its answers are read from an object file, so a cross build works too.

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;

/// Precedes each answer in the object file, followed by its number.
const MARK: &str = "coldgate";

enum Question {
    Size,
    Offset(String),
    Bits(String),
}

/// Rust source for the structs that bindgen has found in `header`.
pub fn generate(
    bindings: &str,
    header: &str,
    flags: &[String],
    out: &Path,
) -> Result<String, Box<dyn Error>> {
    let questions = questions(&syn::parse_file(bindings)?);
    let object = compile(&questions, header, flags, out)?;
    let marks: std::collections::HashMap<&[u8], usize> = memchr::memmem::find_iter(&object, MARK)
        .filter_map(|at| Some((object.get(at..at + 16)?, at + 16)))
        .collect();

    let mut source = String::new();
    for (number, (name, question)) in questions.iter().enumerate() {
        let answer =
            &object[*marks.get(format!("{MARK}{number:08}").as_bytes()).ok_or("an answer is missing")?..];
        let (value, body) = answer.split_first_chunk().ok_or("an answer is cut off")?;
        let value = u64::from_le_bytes(*value) as usize;
        let mut assert = |rust: String| {
            writeln!(source, "const _: () = assert!({rust} == {value}, \"C differs on {rust}\");")
        };
        match question {
            Question::Size => assert(format!("size_of::<{name}>()"))?,
            Question::Offset(field) => assert(format!("std::mem::offset_of!({name}, {field})"))?,
            Question::Bits(field) => {
                let set: Vec<usize> =
                    (0..8 * value).filter(|bit| body[bit / 8] >> (bit % 8) & 1 != 0).collect();
                let (first, width) = (set.first().ok_or("a bit-field has no bits")?, set.len());
                writeln!(
                    source,
                    "impl Bits<{name}> {{
                        pub unsafe fn r#{field}(self) -> u32 {{ unsafe {{ self.read_bits({first}, {width}) }} }}
                        pub unsafe fn set_{field}(self, to: u32) {{ unsafe {{ self.write_bits({first}, {width}, to) }} }}
                    }}"
                )?;
            }
        }
    }
    Ok(source)
}

/// Each with the name of its struct.
fn questions(bindings: &syn::File) -> Vec<(String, Question)> {
    let mut questions = Vec::new();
    for item in &bindings.items {
        let (name, asked): (_, Vec<_>) = match item {
            // A struct that is only declared has a field of this name.
            syn::Item::Struct(item)
                if !item.fields.iter().flat_map(|field| &field.ident).any(|name| name == "_unused") =>
            {
                let fields = item.fields.iter().flat_map(|field| &field.ident).map(ToString::to_string);
                let offsets = fields
                    .filter(|field| !field.starts_with('_') && !field.starts_with("bindgen"))
                    .map(Question::Offset);
                (&item.ident, offsets.chain([Question::Size]).collect())
            }
            syn::Item::Impl(syn::ItemImpl { self_ty, items, .. }) => {
                let syn::Type::Path(name) = &**self_ty else { continue };
                let fields = items.iter().filter_map(|item| {
                    let syn::ImplItem::Fn(method) = item else { return None };
                    let field = method.sig.ident.to_string().strip_prefix("set_")?.to_owned();
                    method.sig.receiver().map(|_| Question::Bits(field))
                });
                (&name.path.segments[0].ident, fields.collect())
            }
            _ => continue,
        };
        let name = name.to_string();
        if name.starts_with("ngx_") && !name.contains("__") {
            questions.extend(asked.into_iter().map(|question| (name.clone(), question)));
        }
    }
    questions
}

/// An object file with a mark, a 64-bit number and, for a bit-field, a struct in which it alone is set.
fn compile(
    questions: &[(String, Question)],
    header: &str,
    flags: &[String],
    out: &Path,
) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut source = format!("#include \"{}\"\n", fs::canonicalize(header)?.display());
    for (number, (name, question)) in questions.iter().enumerate() {
        let name = if name.ends_with("_s") { format!("struct {name}") } else { name.clone() };
        // bindgen ends a Rust keyword with an underscore.
        let (value, body_type, body) = match question {
            Question::Size => (format!("sizeof({name})"), "char", "0".into()),
            Question::Offset(field) => {
                (format!("offsetof({name}, {})", field.trim_end_matches('_')), "char", "0".into())
            }
            Question::Bits(field) => {
                (format!("sizeof({name})"), &*name, format!("{{ .{} = -1 }}", field.trim_end_matches('_')))
            }
        };
        let members = format!("char mark[16]; uint64_t value; {body_type} body;");
        writeln!(
            source,
            "struct __attribute__((packed)) {{ {members} }} answer{number} = {{ \"{MARK}{number:08}\", {value}, {body} }};"
        )?;
    }
    fs::write(out.join("layout.c"), source)?;
    let mut build = cc::Build::new();
    flags.iter().fold(&mut build, |build, flag| build.flag(flag));
    let objects = build
        .file(out.join("layout.c"))
        .flag("-w")
        .flag("-fno-lto")
        .debug(false)
        .try_compile_intermediates()?;
    Ok(fs::read(&objects[0])?)
}
