//! The `meta` box, which describes a still as items: the picture, its alpha, and their tiles.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Data, Fields, boxed, boxes, find, handler};

const PROPERTIES: [&[u8]; 14] = [
    b"ispe", b"pixi", b"av1C", b"colr", b"auxC", b"clap", b"irot", b"imir", b"pasp", b"clli", b"mdcv",
    b"a1op", b"lsel", b"a1lx",
];

const ALPHA: &[u8] = b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha";

/// The version and flags of each box that is written. With them, an item's number has 16 bits.
const PLAIN: [u8; 4] = [0; 4];

/// Marks a property that a reader must understand.
const ESSENTIAL: u8 = 0x80;

type Item = u16;

struct Reference<'a> {
    kind: &'a [u8],
    from: Item,
    to: Vec<Item>,
}

struct Property<'a> {
    name: &'a [u8],
    content: &'a [u8],
    is_essential: bool,
}

pub fn strip(meta: &[u8], data: &mut Data<'_>) -> Option<Vec<u8>> {
    let meta = meta.get(PLAIN.len()..)?;
    let primary = primary(meta)?;
    let references = find(meta, b"iref").map_or(Some(Vec::new()), references)?;
    let properties = properties(find(meta, b"iprp")?)?;

    let is_alpha = |item| {
        let says_so =
            |property: &Property<'_>| property.content.get(4..).is_some_and(|urn| urn.starts_with(ALPHA));
        properties.get(&item).is_some_and(|properties| properties.iter().any(says_so))
    };
    let of_kind = |kind: &'static [u8]| references.iter().filter(move |reference| reference.kind == kind);
    let mut kept = BTreeSet::from([primary]);
    // Alpha belongs to the picture or else to each of its tiles, and may have tiles itself.
    for _ in 0..2 {
        let tiles =
            of_kind(b"dimg").filter(|grid| kept.contains(&grid.from)).flat_map(|grid| grid.to.clone());
        kept.extend(tiles.collect::<Vec<_>>());
        let belongs =
            |extra: &&Reference<'_>| is_alpha(extra.from) && extra.to.iter().any(|to| kept.contains(to));
        kept.extend(of_kind(b"auxl").filter(belongs).map(|alpha| alpha.from).collect::<Vec<_>>());
    }

    let parts = [
        PLAIN.to_vec(),
        handler(find(meta, b"hdlr")?)?,
        boxed(b"pitm", &[&PLAIN[..], &primary.to_be_bytes()].concat()),
        write_locations(meta, &kept, data)?,
        write_infos(find(meta, b"iinf")?, &kept)?,
        write_references(&references, &kept),
        write_properties(&properties, &kept)?,
    ];
    Some(boxed(b"meta", &parts.concat()))
}

pub fn tiles(meta: &[u8]) -> Option<usize> {
    let meta = meta.get(PLAIN.len()..)?;
    let (primary, references) = (primary(meta)?, references(find(meta, b"iref")?)?);
    references.iter().find(|grid| grid.kind == b"dimg" && grid.from == primary).map(|grid| grid.to.len())
}

fn primary(meta: &[u8]) -> Option<Item> {
    let mut fields = Fields(find(meta, b"pitm")?);
    let is_wide = fields.version()?.0 > 0;
    item(&mut fields, is_wide)
}

fn item(fields: &mut Fields<'_>, is_wide: bool) -> Option<Item> {
    fields.number(if is_wide { 4 } else { 2 })?.try_into().ok()
}

fn references(content: &[u8]) -> Option<Vec<Reference<'_>>> {
    let mut fields = Fields(content);
    let is_wide = fields.version()?.0 > 0;
    let read = |(kind, content)| {
        let mut fields = Fields(content);
        let from = item(&mut fields, is_wide)?;
        let to = (0..fields.number(2)?).map(|_| item(&mut fields, is_wide)).collect::<Option<_>>()?;
        Some(Reference { kind, from, to })
    };
    boxes(fields.0).map(read).collect()
}

/// Of each item, those that are kept.
fn properties(content: &[u8]) -> Option<BTreeMap<Item, Vec<Property<'_>>>> {
    let all: Vec<_> = boxes(find(content, b"ipco")?).collect();
    let mut properties = BTreeMap::<_, Vec<_>>::new();
    for (_, associations) in boxes(content).filter(|(name, _)| name == b"ipma") {
        let mut fields = Fields(associations);
        let (version, flags) = fields.version()?;
        let (bytes, essential) = if flags & 1 == 1 { (2, 0x8000) } else { (1, 0x80) };
        for _ in 0..fields.number(4)? {
            let list = properties.entry(item(&mut fields, version > 0)?).or_default();
            for _ in 0..fields.number(1)? {
                let entry = fields.number(bytes)?;
                let property = (entry & !essential).checked_sub(1).and_then(|index| all.get(index));
                if let Some(&(name, content)) = property.filter(|(name, _)| PROPERTIES.contains(name)) {
                    list.push(Property { name, content, is_essential: entry & essential != 0 });
                }
            }
        }
    }
    Some(properties)
}

/// A box that starts with a count of the items.
fn listing(name: &[u8; 4], before_count: &[u8], kept: &BTreeSet<Item>, entries: &[u8]) -> Vec<u8> {
    boxed(name, &[&PLAIN, before_count, &(kept.len() as u16).to_be_bytes(), entries].concat())
}

/// Where an item's data is.
pub struct Location {
    item: usize,
    /// Whether that is in the `idat` box, and not in the file.
    is_inline: bool,
    pub extents: Vec<Range<usize>>,
}

/// Reads an `iloc` box.
pub fn each_location(content: &[u8], mut take: impl FnMut(Location) -> Option<()>) -> Option<()> {
    let mut fields = Fields(content);
    let (version, widths) = (fields.version()?.0, fields.number(2)?);
    let [offset_bytes, length_bytes, base_bytes, index_bytes] =
        [12, 8, 4, 0].map(|shift| widths >> shift & 15);
    let number_bytes = if version == 2 { 4 } else { 2 };
    for _ in 0..fields.number(number_bytes)? {
        let item = fields.number(number_bytes)?;
        let is_inline = version > 0 && fields.number(2)? & 15 == 1;
        fields.take(2)?;
        let base = fields.number(base_bytes)?;
        let extents = (0..fields.number(2)?).map(|_| {
            fields.take(if version > 0 { index_bytes } else { 0 })?;
            let start = base.checked_add(fields.number(offset_bytes)?)?;
            Some(start..start.checked_add(fields.number(length_bytes)?)?)
        });
        take(Location { item, is_inline, extents: extents.collect::<Option<_>>()? })?;
    }
    Some(())
}

fn write_locations(meta: &[u8], kept: &BTreeSet<Item>, data: &mut Data<'_>) -> Option<Vec<u8>> {
    let mut entries = Vec::new();
    each_location(find(meta, b"iloc")?, |Location { item, is_inline, extents }| {
        let Some(item) = item.try_into().ok().filter(|item| kept.contains(item)) else { return Some(()) };
        let store = if is_inline { find(meta, b"idat")? } else { data.file };
        entries.extend([item, 0, extents.len() as u16].map(u16::to_be_bytes).as_flattened());
        for extent in extents {
            // A length of 0 stands for all of the file.
            let piece = store.get(extent).filter(|piece| !piece.is_empty())?;
            entries.extend([data.add(piece)?, piece.len() as u32].map(u32::to_be_bytes).as_flattened());
        }
        Some(())
    })?;
    // Offsets and lengths of four bytes, and no base.
    Some(listing(b"iloc", &[0x44, 0], kept, &entries))
}

/// Each item keeps its flags and type, and loses its name.
fn write_infos(content: &[u8], kept: &BTreeSet<Item>) -> Option<Vec<u8>> {
    let mut fields = Fields(content);
    let count_bytes = if fields.version()?.0 > 0 { 4 } else { 2 };
    fields.take(count_bytes)?;
    let mut entries = Vec::new();
    for (_, info) in boxes(fields.0) {
        let mut fields = Fields(info);
        let (version, flags) = fields.version()?;
        let (item, protection_and_type) = (item(&mut fields, version > 2)?, fields.take(6)?);
        if kept.contains(&item) {
            let info = [&[2, 0, 0, flags as u8][..], &item.to_be_bytes(), protection_and_type, &[0]].concat();
            entries.extend(boxed(b"infe", &info));
        }
    }
    Some(listing(b"iinf", &[], kept, &entries))
}

fn write_references(references: &[Reference<'_>], kept: &BTreeSet<Item>) -> Vec<u8> {
    let mut entries = Vec::new();
    for Reference { kind, from, to } in references {
        let to: Vec<Item> = to.iter().copied().filter(|to| kept.contains(to)).collect();
        if matches!(*kind, b"dimg" | b"auxl" | b"prem") && kept.contains(from) && !to.is_empty() {
            let numbers = [*from, to.len() as u16].into_iter().chain(to);
            entries.extend(boxed(kind, &numbers.flat_map(u16::to_be_bytes).collect::<Vec<_>>()));
        }
    }
    if entries.is_empty() { entries } else { boxed(b"iref", &[&PLAIN[..], &entries].concat()) }
}

fn write_properties(
    properties: &BTreeMap<Item, Vec<Property<'_>>>,
    kept: &BTreeSet<Item>,
) -> Option<Vec<u8>> {
    let (mut shared, mut entries) = (Vec::<&Property<'_>>::new(), Vec::new());
    for item in kept {
        let properties = properties.get(item)?;
        entries.extend(item.to_be_bytes());
        entries.push(properties.len().try_into().ok()?);
        for property in properties {
            let index = shared.iter().position(|other| std::ptr::eq(other.content, property.content));
            let index = index.unwrap_or_else(|| {
                shared.push(property);
                shared.len() - 1
            });
            let number = u8::try_from(index + 1).ok().filter(|&number| number < ESSENTIAL)?;
            entries.push(number | if property.is_essential { ESSENTIAL } else { 0 });
        }
    }
    let shared: Vec<u8> = shared.iter().flat_map(|property| boxed(property.name, property.content)).collect();
    // This count has 32 bits.
    Some(boxed(b"iprp", &[boxed(b"ipco", &shared), listing(b"ipma", &[0; 2], kept, &entries)].concat()))
}
