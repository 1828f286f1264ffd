//! The handlers that the UI and the API share: list, show and edit, for each kind of record.

use std::cmp::Ordering;
use std::num::NonZeroUsize;

use axum::extract::rejection::{FormRejection, JsonRejection, PathRejection, QueryRejection};
use axum::http::StatusCode;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::data::{Customer, Data, Id, Order, OrderStatus, Review, ReviewStatus};

/// The same behind both doors, so that neither is spared the paging.
pub(super) const PAGE_SIZE: usize = 10;

type Sort<R> = (&'static str, fn(&R, &R) -> Ordering);

/// A record as it is shown, with what it takes from other tables.
pub(super) trait Resource: Serialize + JsonSchema + Sized + Send + 'static {
    /// The plural, which is also its path.
    const NAME: &'static str;
    const SORTS: &'static [Sort<Self>];
    const DEFAULT_SORT: &'static str;
    type Filter: DeserializeOwned + JsonSchema + Send;
    type Edit: DeserializeOwned + JsonSchema + Send;

    fn all(data: &Data) -> Vec<Self>;
    fn id(&self) -> Id;
    fn matches(&self, filter: &Self::Filter) -> bool;
    /// `None` if there is no such record.
    fn apply(data: &mut Data, id: Id, edit: Self::Edit) -> Option<()>;

    fn list(data: &Data, filter: &Self::Filter, view: &View) -> Result<RecordPage<Self>, Problem> {
        let sort = view.sort.as_deref().unwrap_or(Self::DEFAULT_SORT);
        let field = sort.strip_prefix('-').unwrap_or(sort);
        let Some((_, compare)) = Self::SORTS.iter().find(|(name, _)| *name == field) else {
            let error = base::config::unknown("sort", field, Self::SORTS.iter().map(|sort| sort.0));
            return Err(Problem(StatusCode::BAD_REQUEST, error.to_string()));
        };
        let mut rows = Self::all(data);
        rows.retain(|row| row.matches(filter));
        rows.sort_by(|a, b| if field == sort { compare(a, b) } else { compare(b, a) });
        let (total, page) = (rows.len(), view.page.map_or(1, NonZeroUsize::get));
        let items = rows.into_iter().skip((page - 1).saturating_mul(PAGE_SIZE)).take(PAGE_SIZE);
        Ok(RecordPage {
            total,
            page,
            pages: total.div_ceil(PAGE_SIZE).max(1),
            items: items.collect(),
        })
    }

    fn show(data: &Data, id: Id) -> Result<Self, Problem> {
        Self::all(data).into_iter().find(|row| row.id() == id).ok_or_else(|| absent::<Self>(id))
    }

    fn edit(data: &mut Data, id: Id, edit: Self::Edit) -> Result<Self, Problem> {
        Self::apply(data, id, edit).ok_or_else(|| absent::<Self>(id))?;
        Self::show(data, id)
    }
}

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct View {
    /// A field to sort by; a leading `-` reverses the order.
    pub sort: Option<String>,
    pub page: Option<NonZeroUsize>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{R}Page")]
pub(super) struct RecordPage<R> {
    /// The matches on all pages.
    pub total: usize,
    pub page: usize,
    pub pages: usize,
    pub items: Vec<R>,
}

/// Why a request cannot be met. Each door words it in its own format.
#[derive(Debug)]
pub(super) struct Problem(pub StatusCode, pub String);

macro_rules! problem_from {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for Problem {
            fn from(rejection: $rejection) -> Self {
                Self(rejection.status(), rejection.body_text())
            }
        }
    )*};
}
problem_from!(FormRejection, JsonRejection, PathRejection, QueryRejection);

fn absent<R: Resource>(id: Id) -> Problem {
    Problem(StatusCode::NOT_FOUND, format!("there is no {} {id}", R::NAME.trim_end_matches('s')))
}

/// Whether each word of a search is somewhere in the fields, in any case.
fn found(search: Option<&str>, fields: &[&str]) -> bool {
    search.is_none_or(|search| {
        let text = fields.join(" ").to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    })
}

fn equal<T: PartialEq>(wanted: Option<T>, value: T) -> bool {
    wanted.is_none_or(|wanted| wanted == value)
}

fn set<T>(field: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *field = value;
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Customer")]
pub(super) struct CustomerRow {
    #[serde(flatten)]
    customer: Customer,
    /// Orders in any status.
    nb_orders: usize,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CustomerFilter {
    /// Words of the name or the email address.
    q: Option<String>,
    has_newsletter: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CustomerEdit {
    first_name: Option<String>,
    last_name: Option<String>,
    email: Option<String>,
    city: Option<String>,
    has_newsletter: Option<bool>,
}

impl Resource for CustomerRow {
    const NAME: &'static str = "customers";
    const SORTS: &'static [Sort<Self>] = &[
        ("last_name", |a, b| a.customer.last_name.cmp(&b.customer.last_name)),
        ("city", |a, b| a.customer.city.cmp(&b.customer.city)),
        ("nb_orders", |a, b| a.nb_orders.cmp(&b.nb_orders)),
    ];
    const DEFAULT_SORT: &'static str = "last_name";
    type Filter = CustomerFilter;
    type Edit = CustomerEdit;

    fn all(data: &Data) -> Vec<Self> {
        let counts = data.orders.values().counts_by(|order| order.customer_id);
        let row = |customer: &Customer| Self {
            nb_orders: counts.get(&customer.id).copied().unwrap_or(0),
            customer: customer.clone(),
        };
        data.customers.values().map(row).collect()
    }

    fn id(&self) -> Id {
        self.customer.id
    }

    fn matches(&self, filter: &CustomerFilter) -> bool {
        let Customer { first_name, last_name, email, has_newsletter, .. } = &self.customer;
        equal(filter.has_newsletter, *has_newsletter)
            && found(filter.q.as_deref(), &[first_name, last_name, email])
    }

    fn apply(data: &mut Data, id: Id, edit: CustomerEdit) -> Option<()> {
        let customer = data.customers.get_mut(&id)?;
        set(&mut customer.first_name, edit.first_name);
        set(&mut customer.last_name, edit.last_name);
        set(&mut customer.email, edit.email);
        set(&mut customer.city, edit.city);
        set(&mut customer.has_newsletter, edit.has_newsletter);
        Some(())
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Order")]
pub(super) struct OrderRow {
    #[serde(flatten)]
    order: Order,
    /// The customer's name.
    customer: String,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct OrderFilter {
    /// Words of the reference or the customer's name.
    pub q: Option<String>,
    pub customer_id: Option<Id>,
    pub status: Option<OrderStatus>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct OrderEdit {
    status: Option<OrderStatus>,
    returned: Option<bool>,
}

impl Resource for OrderRow {
    const NAME: &'static str = "orders";
    const SORTS: &'static [Sort<Self>] = &[
        ("date", |a, b| a.order.date.cmp(&b.order.date)),
        ("customer", |a, b| a.customer.cmp(&b.customer)),
        ("total", |a, b| a.order.total.total_cmp(&b.order.total)),
    ];
    const DEFAULT_SORT: &'static str = "-date";
    type Filter = OrderFilter;
    type Edit = OrderEdit;

    fn all(data: &Data) -> Vec<Self> {
        let row = |order: &Order| Self {
            customer: data.customers[&order.customer_id].name(),
            order: order.clone(),
        };
        data.orders.values().map(row).collect()
    }

    fn id(&self) -> Id {
        self.order.id
    }

    fn matches(&self, filter: &OrderFilter) -> bool {
        equal(filter.customer_id, self.order.customer_id)
            && equal(filter.status, self.order.status)
            && found(filter.q.as_deref(), &[&self.order.reference, &self.customer])
    }

    fn apply(data: &mut Data, id: Id, edit: OrderEdit) -> Option<()> {
        let order = data.orders.get_mut(&id)?;
        set(&mut order.status, edit.status);
        set(&mut order.returned, edit.returned);
        Some(())
    }
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Review")]
pub(super) struct ReviewRow {
    #[serde(flatten)]
    review: Review,
    /// The customer's name.
    customer: String,
    /// The poster's title.
    product: String,
}

#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct ReviewFilter {
    /// Words of the customer's name, the poster's title or the comment.
    pub q: Option<String>,
    pub customer_id: Option<Id>,
    pub status: Option<ReviewStatus>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReviewEdit {
    status: Option<ReviewStatus>,
}

impl Resource for ReviewRow {
    const NAME: &'static str = "reviews";
    const SORTS: &'static [Sort<Self>] = &[
        ("date", |a, b| a.review.date.cmp(&b.review.date)),
        ("customer", |a, b| a.customer.cmp(&b.customer)),
        ("rating", |a, b| a.review.rating.cmp(&b.review.rating)),
    ];
    const DEFAULT_SORT: &'static str = "-date";
    type Filter = ReviewFilter;
    type Edit = ReviewEdit;

    fn all(data: &Data) -> Vec<Self> {
        let row = |review: &Review| Self {
            customer: data.customers[&review.customer_id].name(),
            product: data.products[&review.product_id].reference.clone(),
            review: review.clone(),
        };
        data.reviews.values().map(row).collect()
    }

    fn id(&self) -> Id {
        self.review.id
    }

    fn matches(&self, filter: &ReviewFilter) -> bool {
        equal(filter.customer_id, self.review.customer_id)
            && equal(filter.status, self.review.status)
            && found(filter.q.as_deref(), &[&self.customer, &self.product, &self.review.comment])
    }

    fn apply(data: &mut Data, id: Id, edit: ReviewEdit) -> Option<()> {
        set(&mut data.reviews.get_mut(&id)?.status, edit.status);
        Some(())
    }
}
