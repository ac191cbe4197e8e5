//! The DWARF entries as one tree in memory, so that references can be followed in any order.

use std::ops::Range;

use gimli::{AttributeValue, DwAt, DwTag, EndianSlice, LittleEndian, RawLocListEntry, constants as dw};
use lanewise_ptx::Pc;
use rustc_hash::FxHashMap;

use crate::assemble::{Assembled, pc_at};

type Reader<'a> = EndianSlice<'a, LittleEndian>;

/// An index into [`Tree::entries`].
pub type EntryId = usize;

#[derive(Debug)]
pub enum Value<'a> {
    Number(i64),
    Text(String),
    Bytes(&'a [u8]),
    /// An offset in `.debug_info`.
    Reference(usize),
    List(Vec<(Range<Pc>, &'a [u8])>),
}

#[derive(Debug)]
pub struct Entry<'a> {
    pub tag: DwTag,
    pub parent: Option<EntryId>,
    pub children: Vec<EntryId>,
    attributes: Vec<(DwAt, Value<'a>)>,
}

#[derive(Default)]
pub struct Tree<'a> {
    pub entries: Vec<Entry<'a>>,
    by_offset: FxHashMap<usize, EntryId>,
}

fn location_list<'a>(mut list: gimli::RawLocListIter<Reader<'a>>) -> Value<'a> {
    let mut ranges = Vec::new();
    // The labels in a list are absolute, whatever base address the unit claims.
    while let Ok(Some(entry)) = list.next() {
        if let RawLocListEntry::AddressOrOffsetPair { begin, end, data } = entry
            && let (Some(begin), Some(end)) = (pc_at(begin), pc_at(end))
        {
            ranges.push((begin..end, data.0.slice()));
        }
    }
    Value::List(ranges)
}

fn value<'a>(unit: gimli::UnitRef<Reader<'a>>, attribute: &gimli::Attribute<Reader<'a>>) -> Option<Value<'a>> {
    if let AttributeValue::LocationListsRef(offset) = attribute.value()
        && attribute.name() == dw::DW_AT_location
    {
        return unit.raw_locations(offset).ok().map(location_list);
    }
    Some(match attribute.raw_value() {
        AttributeValue::Data1(number) => Value::Number(number.into()),
        AttributeValue::Data2(number) => Value::Number(number.into()),
        AttributeValue::Data4(number) => Value::Number(number.into()),
        AttributeValue::Data8(number) | AttributeValue::Udata(number) | AttributeValue::Addr(number) => {
            Value::Number(number as i64)
        }
        AttributeValue::Sdata(number) => Value::Number(number),
        AttributeValue::Flag(flag) => Value::Number(flag.into()),
        AttributeValue::Block(bytes) | AttributeValue::Exprloc(gimli::Expression(bytes)) => Value::Bytes(bytes.slice()),
        AttributeValue::UnitRef(offset) => Value::Reference(offset.to_debug_info_offset(&unit.header)?.0),
        AttributeValue::DebugInfoRef(offset) => Value::Reference(offset.0),
        other => Value::Text(unit.attr_string(other).ok()?.to_string_lossy().into_owned()),
    })
}

impl<'a> Tree<'a> {
    pub fn read(assembled: &'a Assembled) -> gimli::Result<Self> {
        let load = |id: gimli::SectionId| gimli::Result::Ok(Reader::new(assembled.section(id.name()), LittleEndian));
        let dwarf = gimli::Dwarf::load(load)?;
        let mut tree = Self::default();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            // `Dwarf::unit` would look for the line program, which only ptxas writes.
            let unit = gimli::Unit {
                abbreviations: dwarf.abbreviations(&header)?,
                header,
                name: None,
                comp_dir: None,
                low_pc: 0,
                str_offsets_base: gimli::DebugStrOffsetsBase(0),
                addr_base: gimli::DebugAddrBase(0),
                loclists_base: gimli::DebugLocListsBase(0),
                rnglists_base: gimli::DebugRngListsBase(0),
                line_program: None,
                dwo_id: None,
            };
            tree.read_unit(unit.unit_ref(&dwarf))?;
        }
        Ok(tree)
    }

    fn read_unit(&mut self, unit: gimli::UnitRef<Reader<'a>>) -> gimli::Result<()> {
        let mut ancestors: Vec<EntryId> = Vec::new();
        let mut cursor = unit.entries();
        while let Some(entry) = cursor.next_dfs()? {
            let id = self.entries.len();
            ancestors.truncate(entry.depth().max(0) as usize);
            let parent = ancestors.last().copied();
            if let Some(parent) = parent {
                self.entries[parent].children.push(id);
            }
            ancestors.push(id);
            self.by_offset.extend(entry.offset().to_debug_info_offset(&unit.header).map(|offset| (offset.0, id)));
            let attributes = entry
                .attrs()
                .iter()
                .filter_map(|attribute| Some((attribute.name(), value(unit, attribute)?)))
                .collect();
            self.entries.push(Entry { tag: entry.tag(), parent, children: Vec::new(), attributes });
        }
        Ok(())
    }

    pub fn own(&self, id: EntryId, name: DwAt) -> Option<&Value<'a>> {
        self.entries[id].attributes.iter().find(|(known, _)| *known == name).map(|(_, value)| value)
    }

    fn resolve(&self, value: Option<&Value>) -> Option<EntryId> {
        let Value::Reference(offset) = value? else { return None };
        self.by_offset.get(offset).copied()
    }

    /// The entry, then the abstract entry and the declaration that it stands for.
    pub fn origins(&self, id: EntryId) -> impl Iterator<Item = EntryId> + '_ {
        let origin = |&id: &EntryId| {
            self.resolve(self.own(id, dw::DW_AT_abstract_origin).or_else(|| self.own(id, dw::DW_AT_specification)))
        };
        std::iter::successors(Some(id), origin).take(4)
    }

    pub fn get(&self, id: EntryId, name: DwAt) -> Option<&Value<'a>> {
        self.origins(id).find_map(|id| self.own(id, name))
    }

    pub fn reference(&self, id: EntryId, name: DwAt) -> Option<EntryId> {
        self.resolve(self.get(id, name))
    }

    pub fn number(&self, id: EntryId, name: DwAt) -> Option<i64> {
        match self.get(id, name)? {
            Value::Number(number) => Some(*number),
            _ => None,
        }
    }

    pub fn text(&self, id: EntryId, name: DwAt) -> Option<&str> {
        match self.get(id, name)? {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn name(&self, id: EntryId) -> Option<&str> {
        self.text(id, dw::DW_AT_name)
    }

    pub fn children(&self, id: EntryId, tag: DwTag) -> impl Iterator<Item = EntryId> + '_ {
        self.entries[id].children.iter().copied().filter(move |&child| self.entries[child].tag == tag)
    }

    /// The name with the namespaces and classes around it.
    pub fn qualified_name(&self, id: EntryId) -> Option<String> {
        let mut name = self.name(id)?.to_owned();
        let declaration = self.origins(id).last()?;
        for outer in std::iter::successors(self.entries[declaration].parent, |&outer| self.entries[outer].parent) {
            let qualifies = matches!(
                self.entries[outer].tag,
                dw::DW_TAG_namespace | dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type
            );
            if let Some(outer) = self.name(outer).filter(|outer| qualifies && !crate::names::is_invented(outer)) {
                name = format!("{outer}::{name}");
            }
        }
        Some(name)
    }

    pub fn code(&self, id: EntryId) -> Option<Range<Pc>> {
        let address = |name| match self.own(id, name)? {
            Value::Number(address) => pc_at(*address as u64),
            _ => None,
        };
        Some(address(dw::DW_AT_low_pc)?..address(dw::DW_AT_high_pc)?)
    }
}
