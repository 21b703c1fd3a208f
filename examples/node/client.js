// Calls both services from Node, with nothing of Nearkin but its .proto files.
// With `nearkin up` running: npm install && node client.js

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const definitions = protoLoader.loadSync(["nearkin/v1/classifier.proto", "nearkin/v1/recommender.proto"], {
  includeDirs: [fileURLToPath(new URL("../../protos", import.meta.url))],
  defaults: true,
  enums: String,
});
const { ClassifierService, RecommenderService } = grpc.loadPackageDefinition(definitions).nearkin.v1;

const { NEARKIN_CLASSIFIER = "127.0.0.1:50051", NEARKIN_RECOMMENDER = "127.0.0.1:50052", NEARKIN_TOKEN } = process.env;
const direct = { "grpc.enable_http_proxy": 0 }; // http_proxy is meant for the web
const classifier = new ClassifierService(NEARKIN_CLASSIFIER, grpc.credentials.createInsecure(), direct);
const recommender = new RecommenderService(NEARKIN_RECOMMENDER, grpc.credentials.createInsecure(), direct);
const metadata = new grpc.Metadata();
if (NEARKIN_TOKEN) metadata.set("authorization", `Bearer ${NEARKIN_TOKEN}`);

function call(client, method, request) {
  return new Promise((resolve, reject) => {
    const options = { deadline: Date.now() + 10_000 };
    client[method](request, metadata, options, (error, reply) => (error ? reject(error) : resolve(reply)));
  });
}

const flower = await call(classifier, "classify", { values: [5.1, 3.5, 1.4, 0.2], explain: true });
console.log(`${flower.label}, by the vote of rows ${flower.neighbors.map((each) => each.row).join(", ")}`);

const [film] = (await call(recommender, "searchItems", { query: "the godfather", n: 1 })).items;
const history = [{ itemId: film.id, rating: 5 }];
const picks = await call(recommender, "recommend", { history, options: { n: 3 } });
console.log(`After ${film.title}:`);
for (const item of picks.items) console.log(`  ${item.title}`);

await call(classifier, "classify", { values: [5.1] }).catch((error) => {
  console.log(`${grpc.status[error.code]}: ${error.details}`);
});
