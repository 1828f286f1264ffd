//! The shop's records from a seed, with the near misses that the tasks need planted among them.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;

use super::data::OrderStatus::{self, Cancelled, Delivered, Ordered};
use super::data::ReviewStatus::{self, Accepted, Pending, Rejected};
use super::data::{Customer, Data, Id, Item, Order, Product, Review};
use crate::Random;

const CUSTOMERS: usize = 900;
const PRODUCTS: Id = 130;
const ORDERS: usize = 600;
const REVIEWS: usize = 324;
/// 2026-04-01, the day from which ages are counted back.
const TODAY: i64 = 1_775_001_600;

/// From how many to how many days ago.
type Age = (u64, u64);
const OLD: Age = (90, 700);

/// A customer's last name, and their orders and reviews with a count of each kind.
struct PlantedCustomer {
    last_name: &'static str,
    orders: &'static [(usize, OrderStatus, Age)],
    reviews: &'static [(usize, ReviewStatus, Age)],
}

const PLANTS: &[PlantedCustomer] = &[
    // The one who complained. The newest orders are not open, and two pending reviews come after
    // a full page of newer ones.
    PlantedCustomer {
        last_name: "Smith",
        orders: &[
            (1, Cancelled, (1, 2)),
            (1, Delivered, (3, 4)),
            (3, Ordered, (5, 20)),
            (3, Delivered, OLD),
        ],
        reviews: &[
            (2, Pending, (1, 30)),
            (7, Accepted, (1, 60)),
            (2, Rejected, (1, 60)),
            (2, Pending, (70, 89)),
        ],
    },
    // A namesake with one order fewer, but more open ones.
    PlantedCustomer {
        last_name: "Smith",
        orders: &[(4, Ordered, (0, 20)), (3, Delivered, OLD)],
        reviews: &[(3, Pending, (1, 60))],
    },
    PlantedCustomer {
        last_name: "Smith",
        orders: &[(3, Delivered, OLD)],
        reviews: &[(1, Pending, (1, 60))],
    },
    PlantedCustomer { last_name: "Smith", orders: &[(1, Ordered, (0, 20))], reviews: &[] },
    PlantedCustomer { last_name: "Smith", orders: &[], reviews: &[] },
    // A search finds these too, and the first has the most orders of all.
    PlantedCustomer {
        last_name: "Smithson",
        orders: &[(3, Ordered, (0, 20)), (7, Delivered, OLD)],
        reviews: &[(2, Pending, (1, 60))],
    },
    PlantedCustomer { last_name: "Goldsmith", orders: &[(2, Delivered, OLD)], reviews: &[] },
];

/// Pending reviews of one star, which no other rule draws.
const HARSH_REVIEWS: usize = 6;

struct Generator {
    random: Random,
    /// No two records share a minute, so the UI's dates always tell which is newer.
    minutes: HashSet<u64>,
}

pub(super) fn data(seed: u64) -> Data {
    let mut draw = Generator { random: Random::new(seed, "admin"), minutes: HashSet::new() };
    let products: Vec<Product> = (0..PRODUCTS).map(|id| draw.product(id)).collect();
    let mut customers: Vec<Customer> =
        draw.ids(CUSTOMERS).into_iter().map(|id| draw.customer(id)).collect();
    customers[1].first_name = customers[0].first_name.clone();

    let (mut orders, mut reviews) = (Vec::new(), Vec::new());
    for (customer, plant) in customers.iter_mut().zip(PLANTS) {
        customer.last_name = plant.last_name.to_owned();
        for &(count, status, age) in plant.orders {
            orders.extend(vec![(customer.id, status, age); count]);
        }
        for &(count, status, age) in plant.reviews {
            reviews.extend((0..count).map(|_| (customer.id, status, age, draw.roll(2, 5))));
        }
    }
    for customer in &mut customers {
        let handle = customer.name().to_lowercase().replace(' ', ".");
        customer.email = format!("{handle}{}@example.com", draw.roll(10, 9999));
    }

    let planted = orders.len();
    while orders.len() < ORDERS {
        let buyer = draw.pick(&customers[PLANTS.len()..CUSTOMERS / 2]).id;
        orders.push(match orders.len() % 40 {
            0 => (buyer, Ordered, (0, 40)),
            1..=3 => (buyer, Cancelled, (0, 700)),
            _ => (buyer, Delivered, (3, 700)),
        });
    }
    let harsh_until = reviews.len() + HARSH_REVIEWS;
    while reviews.len() < REVIEWS {
        let author = draw.pick(&orders[planted..]).0;
        reviews.push(match reviews.len() % 7 {
            _ if reviews.len() < harsh_until => (author, Pending, (0, 89), 1),
            0 => (author, Pending, (0, 89), draw.roll(2, 5)),
            1 => (author, Rejected, (0, 600), draw.roll(1, 5)),
            _ => (author, Accepted, (0, 600), draw.roll(1, 5)),
        });
    }

    let orders = draw.ids(ORDERS).into_iter().zip(orders);
    let orders = orders.map(|(id, plan)| (id, draw.order(id, plan, &products))).collect();
    let reviews = draw.ids(REVIEWS).into_iter().zip(reviews);
    let reviews = reviews.map(|(id, plan)| (id, draw.review(id, plan, &orders))).collect();
    Data {
        customers: customers.into_iter().map(|customer| (customer.id, customer)).collect(),
        products: (0..).zip(products).collect(),
        orders,
        reviews,
    }
}

impl Generator {
    fn roll(&mut self, low: u32, high: u32) -> u32 {
        self.random.roll(low.into(), high.into()) as u32
    }

    fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.random.index(items.len())]
    }

    /// Shuffled, so that an id says nothing of a record's age or part in a task.
    fn ids(&mut self, count: usize) -> Vec<Id> {
        let mut ids: Vec<Id> = (0..).take(count).collect();
        (1..count).for_each(|last| ids.swap(last, self.random.index(last + 1)));
        ids
    }

    fn date(&mut self, (newest, oldest): Age) -> Timestamp {
        loop {
            let minutes = self.random.roll(newest * 24 * 60, oldest * 24 * 60);
            if self.minutes.insert(minutes) {
                return Timestamp::from_second(TODAY - minutes as i64 * 60).expect("a recent date");
            }
        }
    }

    fn product(&mut self, id: Id) -> Product {
        let price = f64::from(self.roll(900, 6900)) / 100.0;
        Product { id, reference: self.random.say("~poster~"), price }
    }

    fn customer(&mut self, id: Id) -> Customer {
        Customer {
            id,
            first_name: self.random.say("~Mood~"),
            last_name: self.random.say("~Coinage~"),
            email: String::new(),
            city: self.random.say("~town~"),
            has_newsletter: self.roll(0, 2) == 0,
        }
    }

    fn order(&mut self, id: Id, plan: (Id, OrderStatus, Age), products: &[Product]) -> Order {
        let (customer_id, status, age) = plan;
        let basket: Vec<Item> = (0..self.roll(1, 3))
            .map(|_| Item { product_id: self.pick(products).id, quantity: self.roll(1, 3) })
            .collect();
        let cost = |item: &Item| products[item.product_id as usize].price * item.quantity as f64;
        Order {
            id,
            reference: self.random.say("~letter~~alnum*7~").to_uppercase(),
            date: self.date(age),
            customer_id,
            total: (basket.iter().map(cost).sum::<f64>() * 100.0).round() / 100.0,
            basket,
            status,
            returned: status == Delivered && self.roll(0, 11) == 0,
        }
    }

    fn review(
        &mut self,
        id: Id,
        (customer_id, status, age, rating): (Id, ReviewStatus, Age, u32),
        orders: &BTreeMap<Id, Order>,
    ) -> Review {
        let theirs = orders.values().filter(|order| order.customer_id == customer_id);
        let bought: Vec<&Item> = theirs.flat_map(|order| &order.basket).collect();
        Review {
            id,
            date: self.date(age),
            customer_id,
            product_id: self.pick(&bought).product_id,
            rating,
            comment: self.random.say("~opinion~"),
            status,
        }
    }
}
