//! An array from a file, as a buffer's contents or as what a buffer is expected to hold.

mod expected;
mod fit;
mod npy;
mod text;

use lanewise_symbols::Scalar;

use crate::number::Number;

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// In items, outermost first.
    pub shape: Vec<u64>,
    contents: Contents,
}

#[derive(Clone, Debug, PartialEq)]
enum Contents {
    /// A buffer's own bytes.
    Raw(Vec<u8>),
    /// In C order and little-endian. An item is one number, a complex number's two, or a record.
    Items { columns: Vec<Column>, item_bytes: usize, bytes: Vec<u8> },
    /// Of no type.
    Written(Vec<Number>),
}

/// One number of an item.
#[derive(Clone, Debug, PartialEq)]
struct Column {
    offset: usize,
    scalar: Scalar,
    /// The outermost field that it is in. Empty where items are no records.
    field: String,
}

/// In lower case.
fn ending(name: &str) -> String {
    name.rsplit('.').next().unwrap_or_default().to_lowercase()
}

impl Array {
    /// A file that is neither NumPy's nor text is the buffer's own bytes. So is text for a buffer of `letters`.
    pub fn from_file(name: &str, bytes: Vec<u8>, letters: Option<Scalar>) -> Result<Self, String> {
        match (ending(name).as_str(), letters) {
            ("npy", _) => Self::from_npy(&bytes),
            ("npz", _) => Err("it is an archive of arrays; save the one you need with numpy.save".into()),
            ("csv" | "tsv", None | Some(Scalar::U8)) | ("txt", None) => {
                let (shape, numbers) = text::read(&String::from_utf8_lossy(&bytes))?;
                Ok(Self { shape, contents: Contents::Written(numbers) })
            }
            _ => Ok(Self { shape: Vec::new(), contents: Contents::Raw(bytes) }),
        }
    }

    /// The type of its numbers, where all have the same and it holds no records.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        let Contents::Items { columns, .. } = &self.contents else { return None };
        columns.first().filter(|column| column.field.is_empty()).map(|column| column.scalar)
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self.contents, Contents::Written(_))
    }
}
