//! A graph whose edges follow from what each node reads and writes.

use std::any::TypeId;
use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::engine::Engine;
use super::plan::Node;
use super::run::Work;
use super::signature::{Erased, Giver, Reference, Resources, Signature, System, Typed};
use super::timing::Timer;
use crate::sys::lend::{Access, Lender, Round};
use crate::trace::Name;
use crate::{Priority, ScopedCoro, parallel};

/// A frame as a list of *systems*: functions whose signatures say what they read and write.
///
/// A run gives the result of calling them in the order added, but those that do not conflict run in parallel. Two
/// conflict if they take the same type, and either takes it as `&mut`. There is no lock or edge to write.
///
/// ```
/// use vgjs::prelude::*;
///
/// struct Gravity(f32);
/// struct Heights(Vec<f32>);
/// struct Clock(u32);
///
/// #[vgjs::coro]
/// async fn fall(heights: &mut Heights, gravity: &Gravity) {
///     par_for_each(&mut heights.0, |height| *height -= gravity.0).await;
/// }
///
/// fn tick(clock: &mut Clock) {
///     clock.0 += 1;
/// }
///
/// #[vgjs::main]
/// async fn main() {
///     let mut frame = Systems::new();
///     frame.add(fall);
///     frame.add(tick); // Runs beside `fall`.
///     frame.add(|heights: &Heights, clock: &Clock| println!("{}: {}", clock.0, heights.0[0])).on_thread(0);
///
///     let (mut heights, mut clock) = (Heights(vec![10.0; 100]), Clock(0));
///     while clock.0 < 3 {
///         frame.run((&mut clock, &mut heights, &Gravity(2.0))).await;
///     }
///     assert_eq!(heights.0, [4.0; 100]);
/// }
/// ```
///
/// Like a [`Graph`](crate::Graph), it times its systems, and starts the one with the longest path ahead of it first.
/// Only the first run allocates.
pub struct Systems {
    engine: Engine,
    lender: Lender<Box<dyn Erased>>,
    is_coroutine: Vec<bool>,
    /// The number of each type of resource, and the name of each number.
    numbers: HashMap<TypeId, u32>,
    names: Vec<&'static str>,
    /// The type of the last set of resources, if it suits the present systems, and the numbers of its members.
    checked: Option<TypeId>,
    given: Vec<u32>,
}

impl Systems {
    /// No systems.
    pub fn new() -> Self {
        Self {
            engine: Engine::default(),
            lender: Lender::new(),
            is_coroutine: Vec::new(),
            numbers: HashMap::new(),
            names: Vec::new(),
            checked: None,
            given: Vec::new(),
        }
    }

    /// Adds a [`System`] after those so far. It is named after its function, or else after the line of this call.
    ///
    /// A closure may keep state of its own between runs. It cannot return a coroutine that borrows its arguments, since
    /// Rust does not infer that lifetime: add a `#[coro]` function, and make its other inputs resources.
    ///
    /// # Panics
    /// If the system takes one type twice, and either time as `&mut`.
    #[track_caller]
    pub fn add<M: 'static, S: System<M>>(&mut self, system: S) -> SystemBuilder<'_> {
        self.add_erased(Box::new(Typed(system, PhantomData)), S::SIGNATURE)
    }

    #[track_caller]
    fn add_erased(&mut self, system: Box<dyn Erased>, signature: &Signature) -> SystemBuilder<'_> {
        let (type_name, caller) = ((signature.type_name)(), Location::caller());
        let name = match type_name.ends_with('}') || type_name.contains('(') {
            true => Cow::Owned(format!("{}:{}", caller.file(), caller.line())),
            false => Name::of_function(type_name),
        };
        let mut arguments = Vec::<Access>::with_capacity(signature.parameters.len());
        for parameter in signature.parameters {
            let access = self.access(parameter);
            assert!(
                !arguments.iter().any(|other| other.conflicts_with(access)),
                "system `{name}` takes `{resource}` twice, and writes it: take one `&mut {resource}`, \
                 or wrap one of the two in a type of its own",
                resource = short_name((parameter.type_name)()),
            );
            arguments.push(access);
        }
        let index = self.engine.add(name, Vec::new());
        self.lender.add(system, &arguments);
        self.is_coroutine.push(signature.is_coroutine);
        self.checked = None;
        SystemBuilder { systems: self, index }.with_new_edges()
    }

    fn access(&mut self, reference: &Reference) -> Access {
        let resource = *self.numbers.entry((reference.type_id)()).or_insert_with(|| {
            self.names.push((reference.type_name)());
            self.names.len() as u32 - 1
        });
        Access { resource, writes: reference.is_mut }
    }

    /// A child that runs every system once. It borrows the [`Resources`], in any order, and matches them by type.
    /// Those that no system takes are ignored.
    ///
    /// If a system panics, those that must wait for it do not run, the others do, and then the panic reaches whoever
    /// awaits this. The systems can run again.
    ///
    /// # Panics
    /// At once, if a resource is missing, given twice, or given as `&` where a system takes `&mut`.
    #[track_caller]
    pub fn run<'a, R: Resources + 'a>(&'a mut self, resources: R) -> ScopedCoro<'a, ()> {
        if self.checked != Some(typeid::of::<R>()) {
            self.check(R::list);
            self.checked = Some(typeid::of::<R>());
        }
        self.run_checked(resources).transparent()
    }

    /// Numbers the resources that `list` gives, and panics unless they suit the systems.
    #[cold]
    #[track_caller]
    fn check(&mut self, list: fn(&mut Vec<Reference>)) {
        let mut types = Vec::new();
        list(&mut types);
        let given: Vec<_> = types.iter().map(|reference| self.access(reference)).collect();
        let name = |access: &Access| short_name(self.names[access.resource as usize]);
        let uses = || {
            let systems = self.engine.nodes().iter().enumerate();
            systems.flat_map(|(index, node)| self.lender.arguments(index).iter().map(move |it| (&node.name, it)))
        };

        let mut is_writable = vec![None; self.names.len()];
        for access in &given {
            if is_writable[access.resource as usize].replace(access.writes).is_some() {
                let taker = uses().find(|(_, it)| it.resource == access.resource);
                let taker = taker.map_or(String::new(), |(system, _)| format!(", which system `{system}` takes,"));
                panic!(
                    "`{}`{taker} is given to `run` twice: resources are matched by type, \
                     so wrap one of the two in a type of its own",
                    name(access)
                );
            }
        }
        for (system, access) in uses() {
            let reference = if access.writes { "&mut " } else { "&" };
            match is_writable[access.resource as usize] {
                None => panic!(
                    "system `{system}` takes `{reference}{}`, which `run` was not given: add it to the resources, \
                     which are [{}]",
                    name(access),
                    given.iter().map(name).collect::<Vec<_>>().join(", ")
                ),
                Some(false) if access.writes => panic!(
                    "system `{system}` writes `{0}`, but `run` was given `&{0}`: give it `&mut {0}`",
                    name(access)
                ),
                Some(_) => {}
            }
        }
        self.given = given.iter().map(|access| access.resource).collect();
    }

    #[crate::coro]
    async fn run_checked<R: Resources>(&mut self, mut resources: R) {
        let mut round = self.lender.round();
        resources.give(&mut Giver { round: &mut round, numbers: &self.given });
        self.engine.run(&InRound { round, is_coroutine: &self.is_coroutine }).transparent().await;
    }

    /// The systems in Graphviz's DOT language, with the resources that order them on the edges. After a run it shows
    /// each system's time, and the longest path in red.
    ///
    /// ```
    /// let mut frame = vgjs::Systems::new();
    /// frame.add(|text: &mut String| text.push('!')).with_name("shout");
    /// frame.add(|text: &String| println!("{text}")).with_name("print");
    /// assert!(frame.to_dot().contains(r#"n0 -> n1 [label="String"]"#));
    /// ```
    pub fn to_dot(&self) -> String {
        let mut reasons = HashMap::<_, Vec<u32>>::new();
        for later in 0..self.engine.nodes().len() {
            for edge in self.lender.edges_to(later) {
                let resources = reasons.entry((edge.earlier as usize, later)).or_default();
                resources.extend((!resources.contains(&edge.resource)).then_some(edge.resource));
            }
        }
        self.engine.to_dot(&|earlier, later| {
            let names = reasons.get(&(earlier, later))?.iter().map(|&it| short_name(self.names[it as usize]));
            Some(names.collect::<Vec<_>>().join(", "))
        })
    }
}

/// A type's name without the paths in it: `Vec<Body>`.
fn short_name(type_name: &str) -> String {
    let is_in_identifier = |c: char| c.is_alphanumeric() || matches!(c, '_' | '{' | '}');
    let without_module = |part| str::strip_suffix(part, "::").map_or(part, |it| it.trim_end_matches(is_in_identifier));
    type_name.split_inclusive("::").map(without_module).collect()
}

struct InRound<'r> {
    round: Round<'r, Box<dyn Erased>>,
    is_coroutine: &'r [bool],
}

impl InRound<'_> {
    /// The loan outlives the system's coroutine, which borrows it.
    #[crate::coro]
    async fn coroutine(&self, index: usize, timer: Timer<'_>) {
        let (_lap, mut loan) = (timer.start(), self.round.lend(index));
        let coroutine = {
            let (system, arguments) = loan.open();
            system.call(arguments)
        };
        coroutine.await;
    }
}

impl Work for InRound<'_> {
    fn job<'a>(&'a self, index: usize, timer: Timer<'a>) -> ScopedCoro<'a, ()> {
        if self.is_coroutine[index] {
            return self.coroutine(index, timer).transparent();
        }
        parallel(move || {
            let (mut loan, _lap) = (self.round.lend(index), timer.start());
            let (system, arguments) = loan.open();
            system.call(arguments);
        })
    }
}

impl Default for Systems {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Systems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Systems").field(&self.engine).finish()
    }
}

/// Options for the system that [`Systems::add`] has just added. Each takes effect at once.
#[derive(Debug)]
pub struct SystemBuilder<'a> {
    systems: &'a mut Systems,
    index: u32,
}

impl SystemBuilder<'_> {
    /// Binds the system to worker `index`. A run panics if its runtime has no such worker.
    ///
    /// Until the systems that are bound to worker 0 have run, that worker takes those that lead to them first. If it
    /// is the thread that waits for the run, it also leaves a long system to other workers, rather than delay them.
    pub fn on_thread(mut self, index: usize) -> Self {
        self.node().options.thread = Some(index);
        self
    }

    /// Sets the priority of the system and its descendants. By default it is that of the run.
    pub fn with_priority(mut self, priority: Priority) -> Self {
        self.node().options.priority = Some(priority);
        self
    }

    /// Names the system in traces, panics and [`Systems::to_dot`], with a `&'static str` or a `String`.
    pub fn with_name(mut self, name: impl Into<Cow<'static, str>>) -> Self {
        self.node().rename(name.into());
        self
    }

    /// Orders the system as if it took a `&T`. A run need not be given a `T`.
    ///
    /// This and [`writes`](Self::writes) are for data that checks its own borrows, such as the components of an ECS.
    ///
    /// ```
    /// use std::sync::RwLock;
    ///
    /// struct Position(f32);
    /// struct World {
    ///     positions: RwLock<Vec<Position>>,
    /// }
    ///
    /// let mut frame = vgjs::Systems::new();
    /// frame.add(|world: &World| world.positions.try_write().unwrap()[0].0 += 1.0).writes::<Position>();
    /// frame.add(|world: &World| assert_eq!(world.positions.try_read().unwrap()[0].0, 1.0)).reads::<Position>();
    /// vgjs::block_on(frame.run(&World { positions: vec![Position(0.0)].into() }));
    /// ```
    pub fn reads<T: ?Sized + 'static>(self) -> Self {
        self.order(&const { Reference::to::<T>(false) })
    }

    /// Orders the system as if it took a `&mut T`. A run need not be given a `T`.
    pub fn writes<T: ?Sized + 'static>(self) -> Self {
        self.order(&const { Reference::to::<T>(true) })
    }

    fn order(self, reference: &Reference) -> Self {
        let access = self.systems.access(reference);
        self.systems.lender.order_last(access);
        self.with_new_edges()
    }

    /// Copies the edges that the lender has added to the engine.
    fn with_new_edges(self) -> Self {
        let after = &mut self.systems.engine.node_mut(self.index).after;
        let new = &self.systems.lender.edges_to(self.index as usize)[after.len()..];
        after.extend(new.iter().map(|edge| edge.earlier));
        self
    }

    fn node(&mut self) -> &mut Node {
        self.systems.engine.node_mut(self.index)
    }
}
