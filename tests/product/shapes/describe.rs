//! Writes out a type's serialized shape, by playing a deserializer that notes what it is asked for.

use std::collections::BTreeMap;

use serde::de::value::Error;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Error as _, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

/// A struct, or an enum with one line for each variant.
struct Named {
    name: &'static str,
    lines: Vec<Option<String>>,
    n_visits: usize,
}

#[derive(Default)]
struct Walker {
    /// By the type's whole path, since several crates have a `Function`.
    types: BTreeMap<&'static str, Named>,
    inside: Vec<&'static str>,
    /// Inside a type that holds itself, the smallest value is made and nothing is noted.
    n_repeats: usize,
    /// The shapes of the values made so far in the enclosing one.
    shapes: Vec<String>,
}

pub fn describe<T: DeserializeOwned>() -> String {
    let mut walker = Walker::default();
    // Each visit to an enum takes its next variant.
    while walker.types.is_empty() || walker.types.values().any(|named| named.lines.contains(&None)) {
        T::deserialize(&mut walker).expect("a stored type takes any value of its shape");
    }
    let text = |named: Named| {
        format!("{}\n  {}\n", named.name, Vec::from_iter(named.lines.into_iter().flatten()).join("\n  "))
    };
    let mut texts: Vec<String> = walker.types.into_values().map(text).collect();
    texts.sort();
    texts.concat()
}

impl Walker {
    /// Gives the shapes of all that `make` asks for.
    fn parts<T>(&mut self, make: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<(T, Vec<String>), Error> {
        let start = self.shapes.len();
        let value = make(self)?;
        Ok((value, self.shapes.split_off(start)))
    }

    fn compound<T>(&mut self, kind: &str, make: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        let (value, parts) = self.parts(make)?;
        self.shapes.push(format!("{kind}({})", parts.join(", ")));
        Ok(value)
    }

    /// `make` gets the index of a variant.
    fn named<T>(
        &mut self,
        name: &'static str,
        variants: &[&str],
        make: impl FnOnce(&mut Self, usize) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let path = std::any::type_name::<T>();
        let is_repeat = usize::from(self.inside.contains(&path));
        self.n_repeats += is_repeat;
        let is_noted = self.n_repeats == 0;
        let mut variant = 0;
        if is_noted {
            let named =
                self.types.entry(path).or_insert(Named { name, lines: vec![None; variants.len()], n_visits: 0 });
            variant = named.n_visits % variants.len();
            named.n_visits += 1;
        }
        self.inside.push(path);
        let (value, parts) = self.parts(|walker| make(walker, variant))?;
        self.inside.pop();
        self.n_repeats -= is_repeat;
        if let Some(named) = self.types.get_mut(path).filter(|_| is_noted) {
            named.lines[variant] = Some(format!("{}({})", variants[variant], parts.join(", ")));
        }
        self.shapes.push(name.to_owned());
        Ok(value)
    }

    fn fields<'de, V: Visitor<'de>>(&mut self, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        let (value, parts) = self.parts(|walker| visitor.visit_seq(Several(walker, names.len())))?;
        self.shapes.extend(names.iter().zip(parts).map(|(name, shape)| format!("{name}: {shape}")));
        Ok(value)
    }

    fn one_or_none(&mut self) -> Several<'_> {
        let count = usize::from(self.n_repeats == 0);
        Several(self, count)
    }
}

/// So many more elements or entries.
struct Several<'a>(&'a mut Walker, usize);

impl<'de> SeqAccess<'de> for Several<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let Some(left) = self.1.checked_sub(1) else { return Ok(None) };
        self.1 = left;
        seed.deserialize(&mut *self.0).map(Some)
    }
}

impl<'de> MapAccess<'de> for Several<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.0)
    }
}

struct Variant<'a>(&'a mut Walker, usize);

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(IntoDeserializer::<Error>::into_deserializer(self.1 as u32))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Several(self.0, length))
    }

    fn struct_variant<V: Visitor<'de>>(self, names: &'static [&'static str], visitor: V) -> Result<V::Value, Error> {
        self.0.fields(names, visitor)
    }
}

macro_rules! leaves {
    ($($method:ident $shape:literal $visit:ident($($value:expr)?),)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.shapes.push($shape.to_owned());
            visitor.$visit($($value)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Walker {
    type Error = Error;

    leaves! {
        deserialize_bool "bool" visit_bool(true),
        deserialize_i8 "i8" visit_i8(1),
        deserialize_i16 "i16" visit_i16(1),
        deserialize_i32 "i32" visit_i32(1),
        deserialize_i64 "i64" visit_i64(1),
        deserialize_u8 "u8" visit_u8(1),
        deserialize_u16 "u16" visit_u16(1),
        deserialize_u32 "u32" visit_u32(1),
        deserialize_u64 "u64" visit_u64(1),
        deserialize_f32 "f32" visit_f32(1.0),
        deserialize_f64 "f64" visit_f64(1.0),
        deserialize_char "char" visit_char('a'),
        deserialize_str "text" visit_str(""),
        deserialize_string "text" visit_str(""),
        deserialize_bytes "bytes" visit_bytes(&[]),
        deserialize_byte_buf "bytes" visit_bytes(&[]),
        deserialize_unit "nothing" visit_unit(),
    }

    serde::forward_to_deserialize_any!(unit_struct identifier ignored_any);

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("a stored type must say what it reads"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.compound(
            "maybe",
            |walker| if walker.n_repeats == 0 { visitor.visit_some(walker) } else { visitor.visit_none() },
        )
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.compound("list", |walker| visitor.visit_seq(walker.one_or_none()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.compound("map", |walker| visitor.visit_map(walker.one_or_none()))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.compound("", |walker| visitor.visit_seq(Several(walker, length)))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: &'static str, visitor: V) -> Result<V::Value, Error> {
        self.named(name, &[""], |walker, _| visitor.visit_newtype_struct(walker))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.named(name, &[""], |walker, _| visitor.visit_seq(Several(walker, length)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.named(name, &[""], |walker, _| walker.fields(fields, visitor))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.named(name, variants, |walker, variant| visitor.visit_enum(Variant(walker, variant)))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}
