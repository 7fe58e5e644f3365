//! The words that made-up values are built from. A change to any list would change the results of its masks.

#[rustfmt::skip]
pub static FIRST_NAMES: [&str; 259] = [
    "Aaron", "Abel", "Ada", "Adam", "Adele", "Adrian", "Agnes", "Aiko", "Aisha", "Alan", "Alba", "Alex", "Alice",
    "Alma", "Amara", "Amir", "Ana", "Anders", "Andre", "Anika", "Anton", "Arjun", "Arlo", "Asha", "Astrid", "Aya",
    "Basil", "Bea", "Ben", "Bianca", "Boris", "Bruno", "Caleb", "Camila", "Carl", "Carmen", "Cecil", "Celia", "Chen",
    "Chidi", "Chloe", "Clara", "Colin", "Cora", "Cyrus", "Dalia", "Daniel", "Dara", "Dario", "David", "Delia", "Dev",
    "Diana", "Diego", "Dina", "Dora", "Edgar", "Edith", "Elena", "Eli", "Elias", "Elsa", "Emil", "Emma", "Enzo", "Eric",
    "Esme", "Ethan", "Eva", "Ezra", "Farah", "Farid", "Felix", "Fiona", "Flora", "Frank", "Freya", "Gabriel", "Gemma",
    "George", "Gita", "Grace", "Greta", "Gustav", "Hamid", "Hana", "Harriet", "Hassan", "Hazel", "Hector", "Helen",
    "Henry", "Hiro", "Hugo", "Ian", "Ida", "Idris", "Imani", "Ines", "Ingrid", "Irene", "Iris", "Isaac", "Ivan", "Ivy",
    "Jamal", "James", "Jana", "Jasper", "Javier", "Jean", "Jin", "Joan", "Joel", "Jonas", "Jorge", "Joy", "Julia",
    "June", "Kai", "Kamal", "Karen", "Karim", "Kate", "Keiko", "Kenji", "Kiran", "Kofi", "Lara", "Lars", "Laura",
    "Leah", "Leila", "Lena", "Leo", "Liam", "Lila", "Lina", "Louis", "Lucas", "Lucia", "Luis", "Luka", "Lydia", "Mabel",
    "Magda", "Malik", "Marco", "Maria", "Marta", "Mateo", "Maya", "Mei", "Mia", "Milan", "Milo", "Mina", "Miriam",
    "Mohan", "Nadia", "Naomi", "Neil", "Nia", "Nico", "Nina", "Noah", "Noel", "Noor", "Nora", "Olga", "Olive", "Omar",
    "Oscar", "Otto", "Owen", "Pablo", "Paolo", "Paula", "Pavel", "Pearl", "Pedro", "Petra", "Philip", "Pia", "Priya",
    "Quentin", "Quinn", "Rafael", "Rahul", "Rania", "Raul", "Ravi", "Rene", "Rhea", "Rita", "Robin", "Rohan", "Rosa",
    "Ruben", "Ruby", "Rui", "Ruth", "Ryan", "Sachi", "Salma", "Sam", "Samir", "Sana", "Sara", "Sean", "Selma", "Seth",
    "Silas", "Simon", "Sofia", "Sonia", "Soren", "Stefan", "Stella", "Sunil", "Sven", "Tala", "Tamar", "Tara", "Tariq",
    "Tess", "Thea", "Theo", "Tina", "Tobias", "Tomas", "Ugo", "Uma", "Ursula", "Vera", "Victor", "Vikram", "Viola",
    "Vivian", "Wade", "Walter", "Wanda", "Wei", "Willa", "Xavier", "Ximena", "Yara", "Yasmin", "Yosef", "Yuki", "Yuri",
    "Yusuf", "Yvonne", "Zain", "Zara", "Zeno", "Zoe", "Zola", "Zora",
];

#[rustfmt::skip]
pub static LAST_NAMES: [&str; 253] = [
    "Abbott", "Acosta", "Adams", "Adeyemi", "Ahmed", "Akhtar", "Ali", "Allen", "Almeida", "Alvarez", "Amari",
    "Andersen", "Archer", "Arnold", "Aydin", "Bailey", "Baker", "Banerjee", "Barnes", "Barros", "Bauer", "Becker",
    "Bell", "Bennett", "Berg", "Bianchi", "Bishop", "Blake", "Boateng", "Bondar", "Boyd", "Brandt", "Brooks", "Burke",
    "Cabrera", "Campos", "Cardoso", "Carter", "Castro", "Chan", "Chandra", "Chavez", "Cho", "Clarke", "Cohen", "Cole",
    "Conti", "Cooper", "Costa", "Cruz", "Dahl", "Daly", "Das", "Davies", "Delgado", "Demir", "Diallo", "Diaz", "Dixon",
    "Doyle", "Dubois", "Duncan", "Dunn", "Dvorak", "Eaton", "Edwards", "Ekberg", "Ellis", "Engel", "Evans", "Farouk",
    "Ferrari", "Fischer", "Fleming", "Flores", "Flynn", "Fontaine", "Ford", "Foster", "Fox", "Fraser", "Fuentes",
    "Fujita", "Gallo", "Garcia", "Gardner", "Ghosh", "Gibson", "Gill", "Gomez", "Graham", "Grant", "Greco", "Gupta",
    "Haddad", "Hale", "Hansen", "Harper", "Hart", "Hayes", "Herrera", "Hoang", "Holm", "Holt", "Horvat", "Huang",
    "Hughes", "Hunt", "Ibarra", "Ibrahim", "Ito", "Ivanov", "Iyer", "Jansen", "Jensen", "Jimenez", "Jordan", "Joshi",
    "Jovanovic", "Kamau", "Kaplan", "Kato", "Kaya", "Keller", "Kelly", "Khalil", "Khan", "Kim", "Klein", "Koch",
    "Kovac", "Kowalski", "Kumar", "Lambert", "Lane", "Larsen", "Laurent", "Lee", "Lehmann", "Levy", "Lim", "Lind",
    "Lopez", "Lowe", "Lund", "Lynch", "Maier", "Malik", "Marino", "Marsh", "Mason", "Medina", "Mehta", "Mendes",
    "Mensah", "Meyer", "Mills", "Molina", "Moreau", "Mori", "Morris", "Moss", "Murphy", "Mwangi", "Nagy", "Nair",
    "Nakamura", "Nash", "Nasser", "Navarro", "Nguyen", "Nielsen", "Nolan", "Novak", "Nunez", "Okafor", "Okoro", "Olsen",
    "Ortega", "Ortiz", "Osei", "Owens", "Palmer", "Park", "Patel", "Pereira", "Perry", "Petrov", "Pham", "Pinto",
    "Popov", "Porter", "Price", "Qureshi", "Rahman", "Ramos", "Rao", "Reed", "Reyes", "Ricci", "Richter", "Rivera",
    "Rocha", "Romano", "Rossi", "Roy", "Ruiz", "Russo", "Saleh", "Santos", "Sato", "Schmidt", "Shah", "Sharma", "Shaw",
    "Silva", "Singh", "Sokolov", "Soto", "Stone", "Suzuki", "Tan", "Tanaka", "Torres", "Tran", "Turner", "Ueda",
    "Urban", "Valdez", "Varga", "Vargas", "Vega", "Visser", "Vogel", "Wagner", "Walsh", "Wang", "Ward", "Watts",
    "Weber", "West", "Wolf", "Wong", "Wood", "Wright", "Xu", "Yamada", "Yang", "Yilmaz", "Young", "Zhang", "Zhou",
    "Ziegler",
];

#[rustfmt::skip]
pub static PLACES: [&str; 96] = [
    "Acorn", "Alder", "Amber", "Apple", "Ash", "Aspen", "Badger", "Barley", "Bay", "Beech", "Birch", "Bracken",
    "Bramble", "Briar", "Brook", "Cedar", "Chalk", "Cherry", "Cinder", "Clay", "Clover", "Copper", "Coral", "Crane",
    "Cypress", "Dove", "Elder", "Elm", "Falcon", "Fern", "Finch", "Flint", "Fox", "Garnet", "Glen", "Gorse", "Granite",
    "Harbor", "Hawk", "Hazel", "Heather", "Heron", "Holly", "Iron", "Ivy", "Juniper", "Kestrel", "Lake", "Larch",
    "Lark", "Laurel", "Lily", "Linden", "Maple", "Marble", "Marsh", "Meadow", "Mill", "Mint", "Moss", "Myrtle", "Oak",
    "Olive", "Orchard", "Osprey", "Otter", "Pebble", "Pine", "Plum", "Poplar", "Quarry", "Raven", "Reed", "River",
    "Robin", "Rose", "Rowan", "Rush", "Rye", "Sage", "Sand", "Silver", "Slate", "Sorrel", "Spring", "Spruce", "Stone",
    "Swan", "Teal", "Thistle", "Thorn", "Vine", "Walnut", "Willow", "Wren", "Yarrow",
];

#[rustfmt::skip]
pub static ROADS: [&str; 16] = [
    "Avenue", "Close", "Court", "Crescent", "Drive", "Gardens", "Grove", "Hill", "Lane", "Place", "Road", "Row",
    "Square", "Street", "Terrace", "Way",
];

#[rustfmt::skip]
pub static TOWN_ENDINGS: [&str; 32] = [
    "bank", "borough", "bridge", "bury", "by", "cliff", "combe", "crest", "croft", "dale", "field", "ford", "gate",
    "ham", "haven", "holm", "hurst", "mere", "mont", "mouth", "port", "ridge", "shore", "side", "stead", "stow", "ton",
    "vale", "view", "ville", "wick", "worth",
];

#[rustfmt::skip]
pub static TRADES: [&str; 32] = [
    "Analytics", "Bakery", "Books", "Builders", "Cargo", "Ceramics", "Consulting", "Dairy", "Design", "Electric",
    "Energy", "Engineering", "Farms", "Foods", "Freight", "Furniture", "Glass", "Hardware", "Insurance", "Labs",
    "Logistics", "Media", "Metals", "Motors", "Optics", "Paper", "Printing", "Software", "Studios", "Textiles", "Tools",
    "Travel",
];

#[rustfmt::skip]
pub static FIRMS: [&str; 8] = [
    "Co", "Company", "Corp", "Group", "Inc", "LLC", "Ltd", "Partners",
];

#[rustfmt::skip]
pub static PROSE: [&str; 150] = [
    "a", "about", "above", "across", "after", "again", "along", "always", "among", "an", "and", "around", "at",
    "autumn", "basket", "before", "behind", "below", "beside", "between", "blue", "boat", "book", "bread", "bridge",
    "bright", "brings", "builds", "by", "calm", "candle", "carries", "chair", "clear", "clock", "cloud", "coast",
    "cool", "corner", "counts", "crosses", "day", "distant", "door", "draws", "early", "east", "evening", "every",
    "far", "field", "finds", "floats", "folds", "follows", "for", "forest", "fresh", "from", "garden", "gathers",
    "gentle", "green", "grows", "harbor", "hill", "holds", "in", "inside", "into", "island", "journey", "keeps",
    "kettle", "ladder", "lantern", "late", "leaf", "leans", "letter", "lifts", "light", "little", "long", "map",
    "market", "meadow", "meets", "morning", "mountain", "moves", "narrow", "near", "new", "north", "of", "often", "old",
    "on", "opens", "orchard", "over", "paints", "paper", "passes", "path", "pebble", "plain", "quiet", "rain",
    "reaches", "rests", "river", "road", "roof", "round", "sails", "season", "shelf", "slow", "small", "soft", "south",
    "spring", "station", "steady", "stone", "summer", "table", "tall", "the", "through", "to", "toward", "tower",
    "train", "turns", "under", "valley", "village", "waits", "warm", "water", "west", "wide", "wind", "window",
    "winter", "with", "yellow",
];
