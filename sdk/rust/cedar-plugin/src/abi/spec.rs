use super::Outcome;
use super::json::{Json, Object, array};
use crate::params::Param;
use crate::value::{DTYPES, Kind};

/// What a Rust type says of a field.
#[derive(Clone, Copy)]
pub struct Type {
    pub(crate) kind: Kind,
    pub(crate) dtype: u8,
    pub(crate) rank: Option<usize>,
    /// The size of the last dimension, or -1 for any.
    last: i32,
    pub(crate) role: &'static str,
}

impl Type {
    pub(crate) const fn of(kind: Kind) -> Self {
        Self {
            kind,
            dtype: 0,
            rank: None,
            last: -1,
            role: "",
        }
    }

    pub(crate) const fn tensor(dtype: u8, rank: Option<usize>) -> Self {
        Self {
            kind: Kind::Tensor,
            dtype,
            rank,
            last: -1,
            role: "",
        }
    }

    pub(crate) const fn ending_in(self, last: i32) -> Self {
        Self { last, ..self }
    }

    pub(crate) const fn with_role(self, role: &'static str) -> Self {
        Self { role, ..self }
    }

    fn nests(self) -> bool {
        matches!(self.kind, Kind::Null | Kind::List | Kind::Struct)
    }

    fn port(self, field: &str) -> Object {
        let mut port = Object::default();
        port.set("field", field)
            .set_if(self.kind != Kind::Null, "kind", self.kind.name())
            .set_if(self.dtype != 0, "dtype", DTYPES[usize::from(self.dtype)])
            .set_if(!self.role.is_empty(), "role", self.role);
        if let Some(rank) = self.rank {
            let dims = (1..=rank).map(|i| if i == rank { self.last } else { -1 });
            port.raw("shape", array(dims.map(|dim| dim.to_string())));
        }
        port
    }
}

/// An operator's description. The public members are the options of `#[transform]`.
#[derive(Default)]
pub struct Spec {
    pub random: bool,
    pub pointwise: bool,
    pub crops: bool,
    pub moves_pixels: bool,
    pub reshapes: bool,
    pub batch: bool,
    pub cost: f64,
    pub output: Option<&'static str>,
    /// These are the options of `#[source]`.
    pub extensions: &'static [&'static str],
    pub manifest: &'static str,

    pub(crate) name: &'static str,
    pub(crate) kind: &'static str,
    pub(crate) opaque: bool,
    pub(crate) changes_sample: bool,
    pub(crate) warp: bool,
    /// Whether a field that it reads or writes may be or hold a struct.
    nests: bool,
    doc: String,
    params: Vec<(&'static str, Object)>,
    reads: Vec<(&'static str, Object)>,
    writes: Vec<(&'static str, Object)>,
}

impl Spec {
    pub fn new(name: &'static str, doc: &[&str]) -> Self {
        Self {
            name,
            kind: "map",
            doc: join(doc),
            ..Self::default()
        }
    }

    /// Adds a parameter, unless another argument has added it.
    pub fn param<T: Param>(
        &mut self,
        name: &'static str,
        doc: &[&str],
        options: &[(&'static str, &dyn Json)],
    ) {
        let required = T::absent().is_none() && options.iter().all(|(key, _)| *key != "default");
        let mut param = Object::default();
        param
            .set("name", name)
            .set("type", T::TYPE)
            .set("doc", &*join(doc));
        param.set_if(required, "required", true);
        for (key, bound) in [("min", T::MIN), ("max", T::MAX)] {
            param.set_if(bound.is_some(), key, bound.unwrap_or_default());
        }
        for (key, value) in options {
            param.raw(key, value.json());
        }
        if self.params.iter().all(|(other, _)| *other != name) {
            self.params.push((name, param));
        }
    }

    /// Notes the function's result type.
    pub fn returns<R: Outcome>(&mut self, _: impl Fn() -> R) {
        R::describe(self);
    }

    /// Lets the sample lack the field of the argument that was just described.
    pub fn optional(&mut self, field: &str) {
        let ports = self.reads.iter_mut().chain(&mut self.writes);
        let mut ports = ports.filter(|(name, _)| *name == field).peekable();
        assert!(
            ports.peek().is_some(),
            "{field} is no field, so it cannot be an Option"
        );
        for (_, port) in ports {
            port.set("optional", true);
        }
    }

    pub(crate) fn read(&mut self, field: &'static str, ty: Type) {
        self.nests |= ty.nests();
        self.reads.push((field, ty.port(field)));
    }

    pub(crate) fn read_first(&mut self, field: &'static str, ty: Type) {
        self.reads.insert(0, (field, ty.port(field)));
    }

    pub(crate) fn change(&mut self, field: &'static str, ty: Type) {
        self.read(field, ty);
        let mut port = ty.port(field);
        port.set_if(ty.kind == Kind::Tensor && !self.reshapes, "same_type", true);
        self.writes.push((field, port));
    }

    pub(crate) fn write_output(&mut self, ty: Type) {
        let field = self.output.or(self.reads.first().map(|(field, _)| *field));
        let Some(field) = field else {
            panic!(
                "{} returns a field, so it needs `output = \"name\"`",
                self.name
            );
        };
        self.output = Some(field);
        self.nests |= ty.nests();
        self.writes.push((field, ty.port(field)));
    }

    /// A map over `&Sample` would reply with no fields, and so remove them all.
    pub(crate) fn check_map(&self) {
        let name = self.name;
        assert!(
            !self.opaque || self.changes_sample,
            "{name} returns nothing, so it needs `&mut Sample`"
        );
    }

    pub(crate) fn json(&self) -> String {
        let list = |items: &[(&str, Object)]| array(items.iter().map(|(_, item)| item.json()));
        let name = self.name;
        assert!(
            !self.batch || self.kind == "map",
            "{name} is a {}, which cannot be `batch`",
            self.kind
        );
        assert!(
            !self.opaque || self.reads.is_empty() && self.writes.is_empty(),
            "{name} uses a whole Sample, so it cannot also name fields"
        );
        let mut spec = Object::default();
        if self.kind == "source" {
            spec.raw("extensions", array(self.extensions.iter().map(Json::json)))
                .set("manifest", self.manifest);
        }
        spec.set("name", name)
            .set("doc", &*self.doc)
            .set("kind", if self.batch { "batch_map" } else { self.kind })
            .raw("params", list(&self.params))
            .raw("reads", list(&self.reads))
            .raw("writes", list(&self.writes))
            .set_if(self.opaque, "opaque", true)
            .set_if(self.opaque, "keypoints", true)
            .set_if(self.opaque || self.nests, "structs", true)
            .set_if(!self.random, "deterministic", true)
            .set_if(self.pointwise, "pointwise", true)
            .set_if(self.crops, "crops", true)
            .set_if(self.moves_pixels, "moves_pixels", true)
            .set_if(self.warp, "warp", true)
            .set_if(self.cost != 0.0, "cost", self.cost)
            .json()
    }
}

fn join(doc: &[&str]) -> String {
    let lines: Vec<_> = doc.iter().map(|line| line.trim()).collect();
    let paragraphs = lines
        .split(|line| line.is_empty())
        .map(|lines| lines.join(" "));
    paragraphs.collect::<Vec<_>>().join("\n\n")
}
