// node play.mjs MODULES FILE.glb FPS OUT.json
// Validates the file, and writes where three.js has each vertex on each frame of each animation.
import fs from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

const [modules, file, fps, out] = process.argv.slice(2);
const load = (name) => import(pathToFileURL(`${modules}/three/${name}`));
const THREE = await load("build/three.module.js");
const { GLTFLoader } = await load("examples/jsm/loaders/GLTFLoader.js");
const validator = createRequire(`${modules}/`)("gltf-validator");

const bytes = new Uint8Array(fs.readFileSync(file));
const report = await validator.validateBytes(bytes, { maxIssues: 0 });
const errors = report.issues.messages.filter((issue) => issue.severity === 0);

// Textures need a browser, and do not move a vertex.
const loader = new GLTFLoader().register(() => ({ name: "none", loadTexture: async () => null }));
const { scene, animations } = await loader.parseAsync(bytes.buffer, "");

function positions() {
  const found = [];
  const point = new THREE.Vector3();
  scene.updateMatrixWorld(true);
  scene.traverse((mesh) => {
    for (let i = 0; mesh.isMesh && i < mesh.geometry.attributes.position.count; i++) {
      mesh.getVertexPosition(i, point).applyMatrix4(mesh.matrixWorld);
      found.push([point.x, -point.z, point.y]);
    }
  });
  return found;
}

const clips = {};
for (const clip of out ? animations : []) {
  const mixer = new THREE.AnimationMixer(scene);
  const action = mixer.clipAction(clip).play();
  const first = Math.round(Math.min(...clip.tracks.map((track) => track.times[0])) * fps);
  clips[clip.name] = [];
  for (let frame = first; frame <= Math.round(clip.duration * fps); frame++) {
    action.time = frame / fps;
    mixer.update(0);
    clips[clip.name].push(positions());
  }
  mixer.stopAllAction();
}
if (out) fs.writeFileSync(out, JSON.stringify(clips));
console.log(JSON.stringify(errors));
